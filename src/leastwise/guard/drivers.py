"""Meet the needs that the call sequence yields, blocking or not. Nothing here decides anything."""

from contextlib import suppress
from typing import Any, TypeVar

from leastwise.core.world import Entry, Steps

T = TypeVar("T")


def drive(steps: Steps[T]) -> T:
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


async def adrive(steps: Steps[T]) -> T:
    try:
        port, request = next(steps)
        while True:
            try:
                answer = await port.arun(request)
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


def _abandon(steps: Steps[Any]) -> None:
    """After a cancellation, fail every need but the audit's, so that the record says how the call ended."""
    cancelled = ConnectionAbortedError("the call was cancelled")
    with suppress(Exception):
        port, request = steps.throw(cancelled)
        while True:
            port, request = steps.send(port.run(request)) if isinstance(request, Entry) else steps.throw(cancelled)
