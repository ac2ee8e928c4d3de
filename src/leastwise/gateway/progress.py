"""Pass a server's progress on to the request that is waiting for the call."""

import asyncio
from collections import deque
from contextlib import suppress

from leastwise.gateway.visits import Context

_REPORTS_KEPT = 16


def wants_progress(context: Context) -> bool:
    return context.meta is not None and context.meta.get("progress_token") is not None


class Reports:
    """A client that reads slowly misses the oldest reports, and holds up nothing else."""

    def __init__(self) -> None:
        self._context: Context | None = None
        self._unsent: deque[tuple[float, float | None, str | None]] = deque(maxlen=_REPORTS_KEPT)
        self._sending: asyncio.Task[None] | None = None

    def going_to(self, context: Context) -> Reports:
        self._context = context
        return self

    def add(self, done: float, total: float | None, message: str | None) -> None:
        if self._context is not None:
            self._unsent.append((done, total, message))
            if self._sending is None or self._sending.done():
                self._sending = asyncio.create_task(self._send(self._context))

    async def _send(self, context: Context) -> None:
        with suppress(Exception):  # The call's own end will notice a client that has gone.
            while self._unsent:
                await context.session.report_progress(*self._unsent.popleft())

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """No report may follow the result or a cancellation."""
        self._context = None
        if failure is not None:
            self._unsent.clear()
        elif self._sending is not None:
            await self._sending
