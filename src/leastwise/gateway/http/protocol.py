"""uvicorn's fast HTTP parser, with the limits on slow and silent clients that it lacks."""

import asyncio
import math

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from leastwise.core import limits


class LimitedProtocol(HttpToolsProtocol):
    """A stranger could otherwise send headers for ever, or hold a connection by sending none."""

    _head_bytes: int | None = 0
    _head_clock: asyncio.TimerHandle | None = None
    _unread_clock: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        self._stop_unread_clock()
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
        elif self._head_bytes is None and self.cycle is not None and self.cycle.response_complete:
            # The body of a request that was already refused. Its first byte stopped uvicorn's own clock.
            self._start_clock(limits.BODY_SECONDS)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_clock()
        self._unset_keepalive_if_required()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes, self._messages_ended = 0, True
        super().on_message_complete()
        if self.cycle is not None and self.cycle.response_complete:
            self._stop_clock()
            self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._require_reading(math.inf)

    def resume_writing(self) -> None:
        self._stop_unread_clock()
        super().resume_writing()

    def _require_reading(self, unread_before: float) -> None:
        """To close the connection would not do: that waits until all has been read."""
        if (unread := self.transport.get_write_buffer_size()) < unread_before:
            self._unread_clock = self.loop.call_later(limits.BODY_SECONDS, self._require_reading, unread)
        else:
            self.transport.abort()

    def _stop_unread_clock(self) -> None:
        if self._unread_clock is not None:
            self._unread_clock.cancel()

    def _start_clock(self, seconds: float = limits.HEAD_SECONDS) -> None:
        if self._head_clock is None:
            self._head_clock = self.loop.call_later(seconds, self.transport.close)

    def _stop_clock(self) -> None:
        if self._head_clock is not None:
            self._head_clock.cancel()
            self._head_clock = None
