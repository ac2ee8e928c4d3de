"""The shipped shop, with each run of a tool logged. As a program it takes the log, then `leastwise`'s own words."""

import functools
import json
import sys
from pathlib import Path

from leastwise.cli import main
from leastwise.shop import tools

TOOLS = ("get_order", "update_order", "refund_order", "archive_order", "delete_order")


def watch(log, replace=setattr):
    for name in TOOLS:
        replace(tools, name, _logging(getattr(tools, name), log))


def _logging(tool, log):
    @functools.wraps(tool)
    def logged(**arguments):
        with log.open("a") as file:
            file.write(f"{json.dumps([tool.__name__, arguments])}\n")
        return tool(**arguments)

    return logged


def take_runs(log):
    """What has run since the last look."""
    runs = [tuple(json.loads(line)) for line in log.read_text().splitlines()]
    log.write_text("")
    return runs


if __name__ == "__main__":
    watch(Path(sys.argv[1]))
    sys.exit(main(sys.argv[2:]))
