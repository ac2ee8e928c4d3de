"""The workload in each policy engine's terms.

Every peer does less than Leastwise in the time that is measured: its request is built beforehand, with the
order's owner already looked up, and it checks no argument against the tool's schema.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from bench.checks import expect
from bench.workload import Request


@dataclass(frozen=True)
class Engine:
    name: str
    prepare: Callable[[Request], Callable[[], Any]]
    """Turns a request into the call that is timed."""
    allows: Callable[[Any], bool]
    """Reads that call's answer."""

    def check(self, requests: Iterable[Request]) -> None:
        for request in requests:
            expect(f"{self.name} on {request}", self.allows(self.prepare(request)()), request.allowed)

    def calls(self, requests: Iterable[Request]) -> list[Callable[[], Any]]:
        return [self.prepare(request) for request in requests]
