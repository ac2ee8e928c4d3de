"""End on a signal, but never half-way through stopping the servers, which would leave them running."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any

from leastwise.tools.background import Background

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]
_INTERRUPTED = 130
_STOP_SECONDS = 15.0


def exit_on_signal(drain_seconds: float) -> None:
    def leave(number: int, _: object) -> None:
        _begin_to_stop(drain_seconds)
        sys.exit(_INTERRUPTED if number == signal.SIGINT else 0)

    _handle_with(leave)


def serve_until_signal(background: Background, serve: Callable[[Future[None]], Coroutine[Any, Any, None]]) -> None:
    """`serve` is given a future that a signal completes, and is then waited for while it drains."""
    stopping: Future[None] = Future()
    stopping.set_running_or_notify_cancel()
    serving = background.submit(serve(stopping))
    try:
        serving.result()
    except SystemExit:
        stopping.set_result(None)
        wait([serving])
        raise
    _begin_to_stop(0)


def _begin_to_stop(drain_seconds: float) -> None:
    """From here on signals change nothing. So a timer ends the process if a tool will not let it stop."""
    _handle_with(lambda *_: None)
    last_resort = threading.Timer(drain_seconds + _STOP_SECONDS, os._exit, [1])
    last_resort.daemon = True
    last_resort.start()


def _handle_with(handler: Callable[[int, object], None]) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)
