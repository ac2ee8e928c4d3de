"""Tell people that an approval is waiting. The call never waits for this, and a failure changes nothing."""

import inspect
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from leastwise.core.approvals import Approval
from leastwise.core.masking import describe
from leastwise.core.values import printable
from leastwise.tools.background import Background
from leastwise.tools.callee import Callee

logger = logging.getLogger("leastwise")

_SECONDS = 60.0


class Announcer:
    def __init__(self, listeners: Iterable[Callable[[Approval], object]], background: Background) -> None:
        self._background = background
        self._listeners = [
            Callee(it, background, _SECONDS, is_async=inspect.iscoroutinefunction(it), must_time_out=True)
            for it in listeners
        ]

    def announce(self, approval: Approval) -> None:
        for listener in self._listeners:
            with suppress(RuntimeError):  # The guard is closing.
                self._background.submit(_tell(listener, approval))


async def _tell(listener: Callee, approval: Approval) -> None:
    try:
        await listener.arun(approval)
    except Exception as error:
        logger.warning("%s could not be announced: %s", approval.id, printable(describe(error)))
