"""Our end of a server's pipes. The SDK does the handshake over it. Later replies go straight to whoever waits."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import anyio
import pydantic_core
from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.message import SessionMessage
from mcp_types import (
    METHOD_NOT_FOUND,
    JSONRPCError,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from leastwise.core import limits
from leastwise.core.values import JsonObject
from leastwise.tools.callee import too_slow
from leastwise.tools.wire import Wire, error_message

# Clear of the ids that the SDK gives to the handshake.
_FIRST_ID = 100

# A change may also have come just before the server accepted our subscription.
_REASONS_TO_LIST_AGAIN = ("notifications/tools/list_changed", "notifications/subscriptions/acknowledged")


class ServerError(Exception):
    """A server answered with an error, or with nonsense."""


class Unreadable(ServerError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"its answer {problem}")
        self.problem = problem


class ServerWire(Wire):
    """Only the handshake's replies reach the SDK, which would log, unmasked, any message that it found fault with."""

    limit = limits.RESULT_BYTES

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        over: asyncio.Event,
        log: Callable[[bytes], None],
        on_change: Callable[[], None],
    ) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        super().__init__(process.stdout, process.stdin)
        self._over = over
        self._log = log
        self._on_change = on_change
        self._ids = count(_FIRST_ID)
        self._waiting: dict[RequestId, asyncio.Future[JsonObject]] = {}

    async def request(self, method: str, params: JsonObject, timeout: float) -> JsonObject:
        """Raises ServerError, TimeoutError or ConnectionError. The server is told of a request that is given up."""
        if self._over.is_set() or self._writer.is_closing():
            self._over.set()
            raise ConnectionError
        request_id = next(self._ids)
        answer: asyncio.Future[JsonObject] = self._loop.create_future()
        self._waiting[request_id] = answer
        clock = self._loop.call_later(timeout, self._give_up, request_id, timeout)
        try:
            self._write({"id": request_id, "method": method, "params": params})
            return await answer
        except (asyncio.CancelledError, TimeoutError):
            self._write({"method": "notifications/cancelled", "params": {"requestId": request_id}})
            raise
        finally:
            clock.cancel()
            del self._waiting[request_id]

    def _write(self, message: JsonObject) -> None:
        self.write(pydantic_core.to_json({"jsonrpc": "2.0", **message}))

    def _give_up(self, request_id: int, timeout: float) -> None:
        if self.backlog:
            self._over.set()  # It has stopped reading, so calls would only pile up.
        self._settle(request_id, too_slow(timeout))

    def _settle(self, request_id: RequestId | None, outcome: JsonObject | Exception) -> bool:
        """Whether the id is one of ours, waited for or not."""
        key = None if request_id is None else coerce_request_id(request_id)
        if not isinstance(key, int) or key < _FIRST_ID:
            return False
        if (answer := self._waiting.get(key)) is not None and not answer.done():
            answer.set_exception(outcome) if isinstance(outcome, Exception) else answer.set_result(outcome)
        return True

    @property
    def open_requests(self) -> int:
        return len(self._waiting)

    def parse(self, line: bytes) -> object:
        return pydantic_core.from_json(line)

    async def __anext__(self) -> SessionMessage:
        while True:
            item = await super().__anext__()
            message = item.message
            if type(message) is JSONRPCResponse:
                if not self._settle(message.id, message.result):
                    return item
            elif type(message) is JSONRPCError:
                if not self._settle(message.id, ServerError(f"{message.error.message} (code {message.error.code})")):
                    return item
            elif type(message) is JSONRPCRequest:
                await self._answer(message)
            elif type(message) is JSONRPCNotification and message.method in _REASONS_TO_LIST_AGAIN:
                self._on_change()

    async def _answer(self, request: JSONRPCRequest) -> None:
        with suppress(anyio.BrokenResourceError):
            if request.method == "ping":
                await self.send(SessionMessage(JSONRPCResponse(jsonrpc="2.0", id=request.id, result={})))
            else:
                await self.send(error_message(request.id, METHOD_NOT_FOUND, "Method not found"))

    async def unreadable(self, line: bytes, request_id: Any, problem: str, code: int) -> SessionMessage | None:
        # A line of a JSON log may have an `id` too.
        if request_id is None or b'"jsonrpc"' not in line:
            # What looks like a broken message may hold a result, which no log should.
            self._log(f"(a line that {problem})".encode() if line.lstrip().startswith(b"{") else line)
            return None
        error = Unreadable(problem)
        return None if self._settle(request_id, error) else error_message(request_id, code, str(error))

    async def ended(self) -> None:
        self.fail_requests()

    def fail_requests(self) -> None:
        self._over.set()
        for request_id in self._waiting:
            self._settle(request_id, ConnectionError())
