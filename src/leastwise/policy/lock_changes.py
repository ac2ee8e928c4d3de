"""How a tool's definition has changed, for a person to read."""

import difflib
import json
import textwrap

from leastwise.core.values import JsonObject, shorten, visible
from leastwise.policy.lockfile import differing_fields

_WIDTH = 100
_LINES_SHOWN = 20
# Comparing takes quadratic time, and a server chooses the size.
_CHARACTERS_COMPARED = 50_000


def changes(before: JsonObject, after: JsonObject) -> dict[str, list[str]]:
    """By field, lines that start with `-`, `+` or a space. None of them can steer a terminal or hide a character."""
    fields = differing_fields(before, after)
    return {visible(shorten(key)): _diff(_lines(before, key), _lines(after, key)) for key in fields}


def _lines(definition: JsonObject, key: str) -> list[str]:
    if key not in definition:
        return []
    text = json.dumps(definition[key], indent=2, sort_keys=True, ensure_ascii=False)[:_CHARACTERS_COMPARED]
    # Wrapped and not cut, since what was added may be at the end of a long line.
    return [part for line in text.split("\n") for part in textwrap.wrap(visible(line), _WIDTH, drop_whitespace=False)]


def _diff(before: list[str], after: list[str]) -> list[str]:
    hunks = list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]  # The first lines are only headings.
    lines = ["..." if line.startswith("@@") else line for line in hunks]
    if not lines or len(lines) > _LINES_SHOWN:
        return [*lines[:_LINES_SHOWN], "... and more: compare the lock with its last version"]
    return lines
