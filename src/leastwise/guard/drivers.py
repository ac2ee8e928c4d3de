"""Meet the needs that the call sequence yields, blocking or not. Nothing here decides anything."""

import asyncio
from contextlib import suppress
from typing import Any

from leastwise.core.outcomes import Abandoned
from leastwise.core.world import Steps, Tidying

_WIND_UP_SECONDS = 1.0
_WINDING_UP: set[asyncio.Task[None]] = set()


def drive[T](steps: Steps[T]) -> T:
    try:
        port, request = next(steps)
        while True:
            try:
                answer = port.run(request)
            except Exception as error:
                port, request = steps.throw(error)
            except BaseException:
                _abandon(steps)
                raise
            else:
                port, request = steps.send(answer)
    except StopIteration as finished:
        value: T = finished.value
        return value


async def adrive[T](steps: Steps[T]) -> T:
    try:
        port, request = next(steps)
        while True:
            try:
                answer = await port.arun(request)
            except Exception as error:
                port, request = steps.throw(error)
            except asyncio.CancelledError:
                await _aabandon(steps)
                raise
            except BaseException:
                _abandon(steps)
                raise
            else:
                port, request = steps.send(answer)
    except StopIteration as finished:
        value: T = finished.value
        return value


def _abandon(steps: Steps[Any]) -> None:
    with suppress(Exception):
        drive(_wound_up(steps))


async def _aabandon(steps: Steps[Any]) -> None:
    """In a task of its own: a cancelled one may be cancelled again at every wait, and must not block the loop."""
    task = asyncio.create_task(adrive(_wound_up(steps)))
    _WINDING_UP.add(task)
    task.add_done_callback(_WINDING_UP.discard)
    with suppress(asyncio.CancelledError):
        await asyncio.wait([task], timeout=_WIND_UP_SECONDS)


def _wound_up(steps: Steps[Any]) -> Steps[None]:
    """After a cancellation, fail every need but those that say how the call ended."""
    cancelled = Abandoned("the call was cancelled")
    with suppress(Exception):
        need = steps.throw(cancelled)
        while True:
            need = steps.send((yield need)) if isinstance(need[1], Tidying) else steps.throw(cancelled)
