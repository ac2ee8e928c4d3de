"""Printing. Text from models and servers passes through here, so it cannot steer the terminal."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import datetime

from leastwise.core.values import printable


def say(text: str = "") -> None:
    lines = (printable(line.expandtabs()) for line in text.replace("\r\n", "\n").split("\n"))
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def say_line(text: str) -> None:
    """Exactly one line, whatever the names in it hold."""
    say(printable(text))


def warn(text: str) -> None:
    print(f"leastwise: {printable(text)}", file=sys.stderr)


def say_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=_moment))


def _moment(when: datetime) -> str:
    return when.isoformat(timespec="milliseconds")


def say_json_array(items: Iterable[object]) -> None:
    """One item a line, so that a long array need not be held in memory. A failure midway still closes it."""
    separator = "["
    try:
        for item in items:
            print(f"{separator}\n  {json.dumps(item, default=_moment)}", end="")
            separator = ","
    finally:
        print("[]" if separator == "[" else "\n]")


def say_row(cells: Sequence[object], widths: Sequence[int]) -> None:
    """A table's row. The last cell has no width, and runs on."""
    say("  ".join(printable(str(cell)).ljust(width) for cell, width in zip(cells, (*widths, 0), strict=True)).rstrip())


@contextmanager
def stray_output_to_stderr() -> Iterator[None]:
    """Whatever a tool or its child process prints meanwhile cannot spoil `--json`."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
