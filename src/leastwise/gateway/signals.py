"""End on a signal, but never half-way through stopping the servers, which would leave them running."""

import os
import signal
import sys
import threading
from collections.abc import Callable

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]
_INTERRUPTED = 130
_STOP_SECONDS = 15.0


def exit_on_signal() -> None:
    def leave(number: int, _: object) -> None:
        begin_to_stop()
        sys.exit(_INTERRUPTED if number == signal.SIGINT else 0)

    _handle_with(leave)


def begin_to_stop() -> None:
    """From here on signals change nothing. So a timer ends the process if a tool will not let it stop."""
    _handle_with(lambda *_: None)
    last_resort = threading.Timer(_STOP_SECONDS, os._exit, [1])
    last_resort.daemon = True
    last_resort.start()


def _handle_with(handler: Callable[[int, object], None]) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)
