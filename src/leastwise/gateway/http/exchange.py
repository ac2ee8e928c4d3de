"""One HTTP request and its answer, as the SDK's handlers see it. It is plain JSON unless more has to be said."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import anyio
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from starlette.types import Receive, Send

from leastwise.core.values import JsonObject
from leastwise.gateway.http.refusals import Header, encoded, finish, respond
from leastwise.guard.session import Session

# Most calls are over sooner, and so never pay for a task that watches the connection.
_UNWATCHED_SECONDS = 0.05
# Proxies close a connection that says nothing.
_PING_SECONDS = 15.0
_STREAM = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]

type Asking = Callable[[Exchange, str, Mapping[str, Any] | None], Awaitable[JsonObject]]


class Exchange:
    """Both the SDK's `DispatchContext` and our `Visit`."""

    def __init__(
        self,
        session: Session,
        renewed: Callable[[], Awaitable[Session | None]],
        headers: dict[str, str],
        receive: Receive,
        send: Send,
        *,
        can_stream: bool,
    ) -> None:
        self.session = session
        self.headers = headers
        self.message: JsonObject = {}
        self.asking: Asking | None = None
        self.on_slow: Callable[[], object] | None = None
        self.ends_with_client = True
        self.can_stream = can_stream
        self._renewed = renewed
        self._receive = receive
        self._send = send
        self._stream: asyncio.Lock | None = None
        self._working: asyncio.Task[Any] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._is_cancelled = self._is_over = False

    async def serve(self, work: Awaitable[tuple[int, JsonObject | None]], headers: list[Header]) -> None:
        """`work` gives the status and the last message. It may add to `headers`."""
        self._working = asyncio.current_task()
        soon = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, self._begin_to_watch)
        try:
            status, message = await work
        except asyncio.CancelledError:
            status, message = 200, None if self._is_cancelled else self._cut_off()
        finally:
            self._working = None
            soon.cancel()
            if self._watching is not None:
                self._watching.cancel()
        if self._stream is None and message is not None:
            self._is_over = True
            await respond(self._send, status, message, headers)
        else:
            await self._write(_event(message) if message else b"", is_last=True)

    def _cut_off(self) -> JsonObject:
        text = "The gateway stopped before the request was done, so a tool may or may not have acted."
        return {"jsonrpc": "2.0", "id": self.request_id, "error": {"code": -32603, "message": text}}

    def cancel(self) -> None:
        if self._working is not None and not self._is_cancelled:
            self._is_cancelled = True
            self._working.cancel()

    def _begin_to_watch(self) -> None:
        self._watching = asyncio.create_task(self._watch())
        if self.on_slow is not None:
            self.on_slow()

    async def _watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PING_SECONDS):
                    while (await self._receive())["type"] != "http.disconnect":
                        pass
                break
            await asyncio.shield(self.ping())
        self.gone.set_result(None)
        if self.ends_with_client:
            self.cancel()

    async def ping(self) -> None:
        if self.can_stream:
            await self._write(b": ping\r\n\r\n")

    async def say(self, message: JsonObject) -> None:
        if self.can_stream:
            await self._write(_event({"jsonrpc": "2.0", **message}))

    async def _write(self, data: bytes, *, is_last: bool = False) -> None:
        if self._is_over:
            return
        self._is_over = is_last
        is_first, self._stream = self._stream is None, self._stream or asyncio.Lock()
        async with self._stream:
            if is_first:
                await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM})
            if is_last:
                await finish(self._send, data)
            else:
                await self._send({"type": "http.response.body", "body": data, "more_body": True})

    @cached_property
    def gone(self) -> asyncio.Future[None]:
        return asyncio.get_running_loop().create_future()

    async def renew(self) -> bool:
        session = await self._renewed()
        self.session = session or self.session
        return session is not None

    @property
    def request_id(self) -> Any:
        return self.message.get("id")

    @property
    def can_send_request(self) -> bool:
        return self.asking is not None and self.can_stream

    @property
    def transport(self) -> TransportContext:
        return TransportContext(kind="streamable-http", can_send_request=self.can_send_request, headers=self.headers)

    @property
    def message_metadata(self) -> ServerMessageMetadata:
        return ServerMessageMetadata(request_context=self)

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        return anyio.Event()

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> JsonObject:
        if self.asking is None or not self.can_stream:
            raise NoBackChannelError(method)
        return await self.asking(self, method, params)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None) -> None:
        await self.say({"method": method, "params": params} if params else {"method": method})

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        token = progress_token_from_params(self.message.get("params"))
        report = {"progressToken": token, "progress": progress, "total": total, "message": message}
        if token is not None:
            await self.notify("notifications/progress", {key: it for key, it in report.items() if it is not None})


def _event(message: JsonObject) -> bytes:
    return b"event: message\r\ndata: %b\r\n\r\n" % encoded(message)
