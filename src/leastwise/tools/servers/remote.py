"""The exchange with a server at a URL, over the SDK's Streamable HTTP transport."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

import anyio
import httpx2
from mcp.client.oauth import OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import PROTOCOL_VERSION_META_KEY, JSONRPCError, JSONRPCRequest, jsonrpc_message_adapter

from leastwise.core import limits
from leastwise.core.outcomes import Stop
from leastwise.core.values import JsonObject
from leastwise.tools import sdk_logs
from leastwise.tools.launch import Launch
from leastwise.tools.servers import login
from leastwise.tools.servers.access import Access
from leastwise.tools.servers.clock import Clock
from leastwise.tools.servers.exchange import Exchange, Listener
from leastwise.tools.servers.failures import NotDelivered, Unreadable
from leastwise.tools.servers.http_client import PATIENCE, BadStatus, HttpClient, TooLarge
from leastwise.tools.wire import error_message

RECHECK_SECONDS = 60.0

# The SDK sends nothing else until a notification or a reply has been taken.
_NOTICE_SECONDS = 5.0
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.LocalProtocolError)


@asynccontextmanager
async def remote_exchange(launch: Launch, access: Access, listener: Listener) -> AsyncIterator[Exchange]:
    assert launch.url is not None
    sdk_logs.silence_in_this_task()
    auth = await login.stored_auth(access, launch.url) if access.credentials.login else None
    async with (
        HttpClient(launch.url, launch.headers, auth, listener) as client,
        streamable_http_client(
            launch.url, http_client=client, max_sse_event_size=limits.RESULT_BYTES, keep_open_on_network_error=True
        ) as (incoming, outgoing),
        anyio.create_task_group() as tasks,
    ):
        exchange = _Http(incoming, access, listener)
        tasks.start_soon(exchange.send_to, outgoing)
        tasks.start_soon(_recheck_now_and_then, listener)
        yield exchange
        tasks.cancel_scope.cancel()


async def _recheck_now_and_then(listener: Listener) -> None:
    """A remote server can be replaced with no sign on the connection."""
    while True:
        await asyncio.sleep(RECHECK_SECONDS)
        listener.note_change()


class _Http(Exchange):
    def __init__(self, incoming: Any, access: Access, listener: Listener) -> None:
        super().__init__(listener)
        self._incoming = incoming
        self._access = access
        self._outbox: asyncio.Queue[tuple[SessionMessage, float | None]] = asyncio.Queue()

    def post(self, message: JsonObject, tool: JsonObject | None = None, clock: Clock | None = None) -> None:
        parsed = jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **message})
        item = SessionMessage(parsed, ClientMessageMetadata(headers=_routing_headers(message, tool)))
        # A legacy request's stream stays open after a cancellation. This ends it once no call could be waiting.
        self._queue(item, clock.seconds + limits.QUESTION_SECONDS + _NOTICE_SECONDS if clock else None)

    async def send(self, item: SessionMessage) -> None:
        self._queue(item, None)

    def _queue(self, item: SessionMessage, patience: float | None) -> None:
        self._outbox.put_nowait((item, patience if isinstance(item.message, JSONRPCRequest) else _NOTICE_SECONDS))

    async def send_to(self, outgoing: Any) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            while True:
                item, patience = await self._outbox.get()
                PATIENCE.set(patience)
                await outgoing.send(item)
        self.fail_requests()

    async def __anext__(self) -> SessionMessage:
        async for item in self._incoming:
            if isinstance(item, Exception):
                self._listener.log(b"(an event that is not a JSON-RPC message)")
            elif isinstance(item.message, JSONRPCError) and (failure := self._failure(item.message, item.metadata)):
                if not self._settle(item.message.id, failure):
                    return error_message(item.message.id, item.message.error.code, _in_handshake(failure))
            elif not self._takes(item.message):
                return SessionMessage(item.message)
        self.fail_requests()
        raise StopAsyncIteration

    async def receive(self) -> SessionMessage:
        try:
            return await self.__anext__()
        except StopAsyncIteration:
            raise anyio.EndOfStream from None

    async def aclose(self) -> None:
        """Whoever opened the transport closes it."""

    def _failure(self, reply: JSONRPCError, metadata: object) -> Exception | None:
        """What went wrong, if the SDK made this error up. None if it is the server's own."""
        cause, text = getattr(metadata, "cause", None), reply.error.message
        kind = getattr(metadata, "error_type", None)
        if isinstance(cause, TooLarge) or text.startswith("SSE stream failed"):
            return Unreadable(f"is over the limit of {limits.RESULT_BYTES // limits.MIB} MiB")
        if text.startswith("Failed to parse"):
            return Unreadable("is not a JSON-RPC message")
        if text.startswith("Redirect to"):
            return NotDelivered("it redirects elsewhere, which is not followed: put the final URL in `url`")
        if kind is SessionNotFoundError:
            return NotDelivered("it has forgotten the session")
        if isinstance(cause, BadStatus) and cause.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return Stop("tool_failed", "The call is too large for the tool's server, so it did not run.")
        if isinstance(cause, BadStatus) and cause.status < HTTPStatus.INTERNAL_SERVER_ERROR:
            return NotDelivered(f"it answered {cause}")
        if kind is None and not text.startswith(("Unexpected content type", "server answered a request with 202")):
            return None
        # It may be another server by the time that it answers again. The next call's gate then finds out.
        if isinstance(reply.id, int):
            self._listener.note_change()
        if isinstance(cause, OAuthError):
            return NotDelivered(login.explained(cause, self._access))
        if isinstance(cause, _NEVER_SENT) and text.startswith("HTTP request failed"):
            return NotDelivered(f"it could not be reached: {str(cause) or type(cause).__name__}")
        return ConnectionError(f"did not answer in MCP: {cause if isinstance(cause, BadStatus) else text}")


def _in_handshake(failure: Exception) -> str:
    return f"it {failure}" if isinstance(failure, ConnectionError) else str(failure)


def _routing_headers(message: JsonObject, tool: JsonObject | None) -> dict[str, str]:
    """The modern protocol repeats parts of a request in headers. For an older one, the SDK adds all that is needed."""
    params = message.get("params", {})
    if (version := params.get("_meta", {}).get(PROTOCOL_VERSION_META_KEY)) is None:
        return {}
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message["method"]}
    if tool is not None:
        if problem := inbound.find_invalid_x_mcp_header(tool["inputSchema"]):
            raise NotDelivered(f"the tool's schema asks for a header that cannot be sent: {problem}")
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params["name"])
        headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(tool["inputSchema"]), params["arguments"])
    return headers
