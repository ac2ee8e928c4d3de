"""From the bytes of an HTTP request to one JSON-RPC message, within the limits."""

import asyncio
import json
from functools import lru_cache
from typing import Any, cast

from mcp.server.streamable_http import check_accept_headers
from mcp.shared.dispatcher import as_request_id
from mcp_types import HEADER_MISMATCH, PARSE_ERROR
from starlette.requests import Request
from starlette.types import Receive, Scope

from leastwise.core import limits
from leastwise.core.values import JsonObject
from leastwise.gateway.http.refusals import Refusal
from leastwise.gateway.http.shares import Share, too_many
from leastwise.tools.wire import as_message

_CLOSE = [(b"connection", b"close")]


def headers_of(scope: Scope) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        if name not in headers:
            headers[name] = value
        elif name.startswith("mcp-"):
            # A proxy in front of us may have gone by the other one.
            raise Refusal(400, f"The {name} header appears more than once.", code=HEADER_MISMATCH)
        else:
            headers[name] += f", {value}"
    return headers


@lru_cache(64)
def accepted(accept: str) -> tuple[bool, bool]:
    """Whether the client takes JSON, and whether it takes a stream of events."""
    return check_accept_headers(Request({"type": "http", "headers": [(b"accept", accept.encode("latin-1"))]}))


class Body:
    """Counts against its caller's share until it is released."""

    __slots__ = ("_share", "_size")

    def __init__(self, share: Share) -> None:
        self._share = share
        self._size = 0

    async def message(self, headers: dict[str, str], receive: Receive) -> JsonObject:
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Refusal(415, "Send the message as application/json.")
        if int(headers.get("content-length", 0)) > limits.MESSAGE_BYTES:
            raise _too_large()
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                return _message_in(await self._read(receive))
        except TimeoutError:
            raise Refusal(408, f"The request took over {limits.BODY_SECONDS:g}s to send.", headers=_CLOSE) from None

    async def _read(self, receive: Receive) -> bytes:
        chunks = []
        while (event := await receive())["type"] == "http.request":
            chunks.append(chunk := event["body"])
            self._size += len(chunk)
            self._share.open_bytes += len(chunk)
            if self._size > limits.MESSAGE_BYTES:
                raise _too_large()
            if self._share.open_bytes > limits.OPEN_BYTES:
                raise too_many(f"This caller's open requests hold over {limits.OPEN_BYTES // limits.MIB} MiB")
            if not event["more_body"]:
                return b"".join(chunks)
        raise Refusal(400, "The client left before it had sent its request.")

    def release(self) -> None:
        self._share.open_bytes -= self._size


def _too_large() -> Refusal:
    return Refusal(413, f"The request is over the limit of {limits.MESSAGE_BYTES // limits.MIB} MiB, so nothing ran.")


def _message_in(body: bytes) -> JsonObject:
    try:
        # More lenient than the SDK's parser, so that NaN and broken text reach the guard, which records them.
        message: Any = json.loads(body)
    except ValueError, RecursionError:
        problem = "The request is not JSON, or is nested too deep, so nothing ran."
        raise Refusal(400, problem, code=PARSE_ERROR) from None
    if as_message(message) is not None:
        return cast(JsonObject, message)
    request_id = as_request_id(message.get("id")) if type(message) is dict else None
    raise Refusal(400, "The request is not one JSON-RPC message, so nothing ran.", request_id=request_id)
