"""One decision: a role, an owner, a bound and an enum."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.engines import cedar, ours, toolkit
from bench.report import Table
from bench.timing import interleave, microseconds_each
from bench.workload import make_requests, make_rules

ROUNDS = 41


def run(folder: Path) -> Iterator[Table]:
    for tools in (5, 1000):
        yield _measure(folder / str(tools), tools)


def _measure(folder: Path, tools: int) -> Table:
    rules = make_rules(tools)
    requests = make_requests(rules)
    peers = {cedar.engine(rules): 5, toolkit.policy_engine(rules): 2, toolkit.policy_evaluator(rules): 2}
    with ours.make_guard(folder, rules) as guard:
        engines = [ours.deciding(guard), ours.deciding_in_new_sessions(guard), *peers]
        for engine in engines:
            engine.check(requests)
        timers = {engine.name: partial(microseconds_each, engine.calls(requests)) for engine in engines}
        figures = interleave(timers, ROUNDS)
    targets = {peer.name: target for peer, target in peers.items()}
    return Table(f"decide, {tools:,} tools, one request in five refused", "µs", figures, targets)
