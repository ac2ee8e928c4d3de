"""A call's timeout, which stands still while a person is being asked."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from leastwise.core import limits


class Clock:
    __slots__ = ("_alarm", "_ends", "_paused_at", "_pauses", "_ring", "person_seconds", "seconds")

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.person_seconds = limits.QUESTION_SECONDS
        """How much longer it may stand still, in all."""
        self._ends = monotonic() + seconds
        self._pauses = 0
        self._paused_at = 0.0
        self._ring: Callable[[], object] | None = None
        self._alarm: asyncio.TimerHandle | None = None

    def set_alarm(self, ring: Callable[[], object] | None) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        self._ring, self._alarm = ring, None
        if ring is not None:
            ends = self._ends + self.person_seconds if self._pauses else self._ends
            self._alarm = asyncio.get_running_loop().call_later(ends - monotonic(), ring)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = monotonic()
            self.set_alarm(self._ring)
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                taken = min(monotonic() - self._paused_at, self.person_seconds)
                self._ends += taken
                self.person_seconds -= taken
                self.set_alarm(self._ring)
