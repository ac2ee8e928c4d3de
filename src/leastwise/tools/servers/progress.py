"""Pass on a server's word of how far one call has come."""

import sys
from collections.abc import Callable
from time import monotonic
from typing import Any

from leastwise.core import limits
from leastwise.core.masking import mask_text
from leastwise.core.relay import Progress
from leastwise.core.values import JsonObject, printable, shorten


class ProgressRelay:
    def __init__(self, report: Progress, secrets: Callable[[], list[str]]) -> None:
        self._report = report
        self._secrets = secrets
        self._done = float("-inf")
        self._allowance = float(limits.PROGRESS_PER_SECOND)
        self._counted_at = monotonic()

    def __call__(self, params: JsonObject) -> None:
        done, total, message = _number(params.get("progress")), _number(params.get("total")), params.get("message")
        # MCP requires that it rises, and a server starts afresh after each round of questions.
        if done is None or done <= self._done or not self._is_allowed():
            return
        self._done = done
        self._report(done, total, self._safe(message) if type(message) is str else None)

    def _safe(self, message: str) -> str:
        start = mask_text(message, self._secrets())[: limits.PROGRESS_LENGTH + 1]
        return shorten(printable(start), limits.PROGRESS_LENGTH)

    def _is_allowed(self) -> bool:
        rate, now = limits.PROGRESS_PER_SECOND, monotonic()
        self._allowance, self._counted_at = min(rate, self._allowance + (now - self._counted_at) * rate), now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) <= sys.float_info.max else None
