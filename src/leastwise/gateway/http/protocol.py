"""uvicorn's fast HTTP parser, with the limits on a request's head that it lacks."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from leastwise.core import limits


class LimitedProtocol(HttpToolsProtocol):
    """A stranger could otherwise send headers for ever, or hold a connection by sending none."""

    _head_bytes: int | None = 0
    _head_clock: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        was_in_head = self._head_bytes is not None
        self._messages_ended = False
        super().data_received(data)
        if self._head_bytes is not None and was_in_head and not self._messages_ended:
            self._head_bytes += len(data)
            if self._head_bytes > limits.HEAD_BYTES:
                self.send_400_response("The request's headers are too large.")
            else:
                self._start_clock()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_clock()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes, self._messages_ended = 0, True
        super().on_message_complete()

    def _start_clock(self) -> None:
        if self._head_clock is None:
            self._head_clock = self.loop.call_later(limits.HEAD_SECONDS, self.transport.close)

    def _stop_clock(self) -> None:
        if self._head_clock is not None:
            self._head_clock.cancel()
            self._head_clock = None
