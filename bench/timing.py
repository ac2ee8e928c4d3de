"""Interleaved measurement, so that a noisy neighbour or a warm cache falls on every contender alike."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from statistics import median
from time import perf_counter


def interleave(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contender's median figure. The order rotates, and a first round only warms up."""
    order = deque(contenders)
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name in order:
            figures[name].append(contenders[name]())
        order.rotate()
    return {name: median(taken[1:]) for name, taken in figures.items()}


def microseconds_each(calls: Sequence[Callable[[], object]]) -> float:
    """A mean, so that occasional work, such as a checkpoint or a garbage collection, is paid for."""
    start = perf_counter()
    for call in calls:
        call()
    return (perf_counter() - start) / len(calls) * 1e6


async def microseconds_each_awaited(calls: Sequence[Callable[[], Awaitable[object]]]) -> float:
    start = perf_counter()
    for call in calls:
        await call()
    return (perf_counter() - start) / len(calls) * 1e6
