"""Whether the HTTP gateway's memory stays flat under many calls from many callers."""

from collections.abc import Iterator
from pathlib import Path

from bench import echoes
from bench.report import US, Drift
from bench.stdio.echo_server import LEGACY, MODERN
from bench.web import ours

CALLS, CALLERS = 100_000, 1_000
TENTH = CALLS // 10


def run(folder: Path) -> Iterator[Drift]:
    for protocol in (MODERN, LEGACY):
        policy, tokens = ours.prepare(folder / protocol, CALLERS)
        figures = {}
        with ours.serving(policy, protocol, tokens) as client:
            for calls in range(TENTH, CALLS + 1, TENTH):
                client.echoes_a_second(TENTH, echoes.IN_FLIGHT)
                figures[_after(calls)] = client.resident_megabytes()
            # Last, because the memory that a large result leaves free would hide growth.
            echoes.check({US: client})
        title = f"memory, MCP {protocol}: resident, over HTTP with {CALLERS:,} callers"
        yield Drift(title, "MB", figures, settled=_after(CALLS // 5), within=0.05)


def _after(calls: int) -> str:
    return f"after {calls:,} calls"
