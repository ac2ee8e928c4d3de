"""An HTTP request that gets no further, and how any whole answer is written."""

import json
from collections.abc import Iterable

import pydantic_core
from mcp_types import INVALID_REQUEST, RequestId
from starlette.types import Send

from leastwise.core.values import JsonObject

type Header = tuple[bytes, bytes]

_SMALL_BYTES = 64 * 1024


class Refusal(Exception):
    """`message` is for the client. `cause`, where there is more to say, is for the operator's log alone."""

    def __init__(
        self,
        status: int,
        message: str,
        cause: str | None = None,
        *,
        code: int = INVALID_REQUEST,
        data: object = None,
        request_id: RequestId | None = None,
        headers: Iterable[Header] = (),
    ) -> None:
        super().__init__(cause or message)
        self.status = status
        self.headers = list(headers)
        error = {"code": code, "message": message} | ({} if data is None else {"data": data})
        self.document = {"jsonrpc": "2.0", "id": request_id, "error": error}


def encoded(document: JsonObject) -> bytes:
    try:
        return pydantic_core.to_json(document, inf_nan_mode="null")
    except pydantic_core.PydanticSerializationError:
        return json.dumps(document).encode()  # An error may echo half a surrogate pair.


async def respond(send: Send, status: int, document: JsonObject | None, headers: Iterable[Header] = ()) -> None:
    body = b"" if document is None else encoded(document)
    head = [(b"content-length", b"%d" % len(body)), (b"cache-control", b"no-store"), *headers]
    if body:
        head.append((b"content-type", b"application/json"))
    await send({"type": "http.response.start", "status": status, "headers": head})
    await finish(send, body)


async def finish(send: Send, data: bytes) -> None:
    """uvicorn waits for the client only before a write. So a second keeps an unread answer in its caller's share."""
    if len(data) > _SMALL_BYTES:
        await send({"type": "http.response.body", "body": data, "more_body": True})
        data = b""
    await send({"type": "http.response.body", "body": data})
