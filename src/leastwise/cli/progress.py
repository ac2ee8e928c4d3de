"""A progress bar, for a person who is watching."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDEST = 30


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Drawn on stderr and wiped at the end. None unless that is a terminal, so that logs stay clean."""
    if not sys.stderr.isatty():
        yield None
        return
    # A line that wrapped could not be drawn over.
    columns = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
    shown = ""

    def draw(done: int, total: int) -> None:
        nonlocal shown
        percent = min(100, 100 * done // max(total, 1))
        line = f"{label} [{'#' * (percent * _WIDEST // 100):<{_WIDEST}}] {percent:3}% of {total:,} rows"[:columns]
        if line != shown:
            shown = line
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
