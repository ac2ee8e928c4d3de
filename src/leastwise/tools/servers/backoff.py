"""How long to leave a failing server alone."""

import random
from time import monotonic

_FIRST_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 30.0


class Backoff:
    """The wait doubles with each failure. Up to half of it is left off at random, so that replicas spread out."""

    def __init__(self, longest: float = LONGEST_WAIT_SECONDS, *, first_is_free: bool = False) -> None:
        self._longest = longest
        self._first = self._next = 0.0 if first_is_free else _FIRST_SECONDS
        self._ends = 0.0
        self._reason = ""

    def fail(self, reason: str) -> None:
        # Attempts that began together and fail together are one failure.
        if self.reason_to_wait is None:
            self._ends = monotonic() + self._next * random.uniform(0.5, 1)
            self._next = min(self._next * 2 or _FIRST_SECONDS, self._longest)
        self._reason = reason

    def reset(self) -> None:
        self._next, self._ends = self._first, 0.0

    @property
    def reason_to_wait(self) -> str | None:
        return self._reason if monotonic() < self._ends else None
