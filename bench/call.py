"""A whole call: decided, recorded, run, and its outcome recorded."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from bench.checks import expect
from bench.engines import casbin, ours
from bench.policy_file import expect_on_record
from bench.report import US, Table
from bench.timing import interleave, microseconds_each, microseconds_each_awaited
from bench.workload import ORDERS, Request, make_requests, make_rules
from leastwise import Result, Session

ROUNDS = 15


async def _look_up_async(arguments: dict[str, Any]) -> dict[str, str]:
    return ours.look_up(arguments)


VARIANTS = {
    US: ("read", Session.call, ours.look_up),
    f"{US}, acall of an async tool": ("read", Session.acall, _look_up_async),
    f"{US}, acall of a plain function": ("read", Session.acall, ours.look_up),
    f"{US}, a write tool (synced to disk)": ("write", Session.call, ours.look_up),
}


def run(folder: Path) -> Iterator[Table]:
    rules = make_rules(5)
    requests = make_requests(rules)
    # Refusals are checked but not timed: they skip the tool, and past some rate are only counted.
    allowed = [request for request in requests if request.allowed]

    peer = casbin.engine(rules)
    peer.check(requests)
    timers = {}
    folders = [folder / str(number) for number in range(len(VARIANTS))]
    with ExitStack() as stack:
        loop = stack.enter_context(asyncio.Runner())
        for own_folder, (name, (effect, method, tool)) in zip(folders, VARIANTS.items(), strict=True):
            guard = stack.enter_context(ours.make_guard(own_folder, rules, effect, tool))
            checked, timed = ours.calls_of(guard, method, requests), ours.calls_of(guard, method, allowed)
            if method is Session.acall:
                results = [loop.run(call()) for call in checked]
                timers[name] = lambda timed=timed: loop.run(microseconds_each_awaited(timed))
            else:
                results = [call() for call in checked]
                timers[name] = partial(microseconds_each, timed)
            _check(name, requests, results)
        timers[peer.name] = partial(microseconds_each, peer.calls(allowed))
        figures = interleave(timers, ROUNDS)

    for own_folder in folders:
        # The check and the warm-up each made one more round.
        expect_on_record(own_folder / "leastwise.yaml", len(allowed) * (ROUNDS + 2))
    yield Table("call, a read tool, allowed and audited", "µs", figures, {peer.name: 1})


def _check(name: str, requests: list[Request], results: list[Result]) -> None:
    for request, result in zip(requests, results, strict=True):
        wanted = ("ok", ORDERS[request.arguments["order_id"]]) if request.allowed else ("denied", None)
        expect(f"{name} on {request}", (result.status, result.data), wanted)
