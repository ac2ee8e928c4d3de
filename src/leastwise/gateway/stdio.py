"""Serve one session to the client that started this process."""

import asyncio
import json
from contextlib import suppress

import anyio
from mcp.server import NotificationOptions
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse, RequestId

from leastwise.core import limits
from leastwise.gateway import streams
from leastwise.gateway.list_changes import ListChanges
from leastwise.gateway.server import mcp_server
from leastwise.guard.session import Session
from leastwise.tools.wire import Wire, error_message

_FINISH_SECONDS = 5.0


class _FromClient(Wire):
    limit = limits.MESSAGE_BYTES

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(reader, writer)
        self._unanswered: set[object] = set()
        self.gone: asyncio.Future[None] = self._loop.create_future()

    @property
    def open_requests(self) -> int:
        return len(self._unanswered)

    def parse(self, line: bytes) -> object:
        # More lenient than the SDK's parser, so that deep nesting, NaN and broken text reach the guard,
        # which records them and tells the model what to change.
        return json.loads(line)

    async def __anext__(self) -> SessionMessage:
        item = await super().__anext__()
        message = item.message
        if type(message) is JSONRPCRequest:
            # A subscription stays open for good: it is no sign of load, and nothing to wait for at the end.
            if message.method != "subscriptions/listen":
                self._unanswered.add(message.id)
        elif type(message) is JSONRPCNotification and message.method == "notifications/cancelled":
            with suppress(TypeError):
                self._unanswered.discard((message.params or {}).get("requestId"))
        return item

    async def send(self, item: SessionMessage) -> None:
        if type(item.message) is JSONRPCResponse or type(item.message) is JSONRPCError:
            self._unanswered.discard(item.message.id)
        await super().send(item)
        if self.backlog > limits.MIB:
            try:
                await self._writer.drain()
            except ConnectionError:
                raise anyio.BrokenResourceError from None

    async def unreadable(self, line: bytes, request_id: RequestId | None, problem: str, code: int) -> None:
        with suppress(anyio.BrokenResourceError):
            await self.send(error_message(request_id, code, f"The request {problem}, so nothing ran."))

    async def ended(self) -> None:
        """Let running calls finish: cutting one off would leave its outcome unknown."""
        if not self.gone.done():
            self.gone.set_result(None)
        with suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_SECONDS):
                while self._unanswered:  # noqa: ASYNC110
                    await asyncio.sleep(0.01)


async def serve(session: Session, descriptors: streams.Descriptors) -> None:
    async with streams.opened(descriptors) as (reader, writer):
        wire, changes = _FromClient(reader, writer), ListChanges(session)
        server = mcp_server(session, changes, wire.gone)
        # The servers start while the client shakes hands, and any that fails is named in the log at once.
        starting = asyncio.create_task(session.atools())
        following = asyncio.create_task(changes.follow())
        await server.run(wire, wire, server.create_initialization_options(NotificationOptions(tools_changed=True)))
        following.cancel()
        await asyncio.wait([starting], timeout=_FINISH_SECONDS)
