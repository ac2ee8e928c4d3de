"""Calls that are synced to disk before they run. Those in flight together share a sync."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from bench.payments import PAYMENT, make_guard, session_of
from bench.policy_file import expect_on_record
from bench.report import US, Table
from bench.timing import interleave
from leastwise import Session

IN_FLIGHT = 32
CALLS, ROUNDS = 20 * IN_FLIGHT, 9
ALONE = f"{US}, one at a time"


async def _pay(_: object) -> str:
    return "paid"


def run(folder: Path) -> Iterator[Table]:
    with make_guard(folder, "write", _pay) as guard, asyncio.Runner() as loop:

        def rate(in_flight: int) -> float:
            return loop.run(_calls_a_second(session_of(guard), in_flight))

        figures = interleave({US: partial(rate, IN_FLIGHT), ALONE: partial(rate, 1)}, ROUNDS)
    expect_on_record(folder / "leastwise.yaml", len(figures) * CALLS * (1 + ROUNDS))
    title = f"durable, a write tool with a budget, {IN_FLIGHT} calls in flight"
    yield Table(title, "calls/s", figures, {ALONE: None}, more_is_better=True)


async def _calls_a_second(session: Session, in_flight: int) -> float:
    async def one_after_another() -> None:
        for _ in range(CALLS // in_flight):
            await session.acall("pay", PAYMENT)

    start = perf_counter()
    await asyncio.gather(*(one_after_another() for _ in range(in_flight)))
    return CALLS / (perf_counter() - start)
