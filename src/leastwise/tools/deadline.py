"""Blocking work of our own, which can look up from time to time and so be stopped."""

from collections.abc import Callable
from time import monotonic

lazy from anyio import to_thread

from leastwise.tools.callee import too_slow


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ends = monotonic() + seconds

    def has_passed(self) -> bool:
        return monotonic() > self._ends

    def check(self) -> None:
        if self.has_passed():
            raise too_slow(self._seconds)

    async def off_the_loop[T](self, work: Callable[[], T]) -> T:
        """If the call is cancelled, the deadline passes at once."""
        try:
            return await to_thread.run_sync(work, abandon_on_cancel=True)
        finally:
            self._ends = 0.0
