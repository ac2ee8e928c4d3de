"""The privileges that a SQL tool needs, in the one form that the policy and the lock share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from leastwise.core.values import JsonObject, shorten

BY_COLUMN = ("select", "insert", "update")
BY_NAME = ("delete", "sequences", "functions", "schemas")
WRITES = ("insert", "update", "delete")
EVERY_COLUMN = ""


class Need(NamedTuple):
    kind: str
    """One of `BY_COLUMN` or `BY_NAME`."""
    name: str
    column: str = EVERY_COLUMN


def needs_in(kind: str, listed: object) -> Iterator[Need]:
    """Raises ValueError, with the form that was wanted."""
    if kind in BY_NAME:
        yield from (Need(kind, name) for name in _names(listed, f"`{kind}` must be a list of names"))
    elif kind in BY_COLUMN and type(listed) is dict:
        for name, columns in listed.items():
            wanted = f"`{kind}` of `{shorten(name)}` must be a list of columns, or `all`"
            yield from (
                Need(kind, name, it) for it in ([EVERY_COLUMN] if columns == "all" else _names(columns, wanted))
            )
    else:
        raise ValueError(f"`{shorten(kind)}` must map each table or view to its columns")


def _names(listed: object, wanted: str) -> list[str]:
    if type(listed) is not list or not all(type(name) is str and name and "\0" not in name for name in listed):
        raise ValueError(wanted)
    return listed


def as_document(needs: Iterable[Need]) -> JsonObject:
    document: JsonObject = {}
    for kind, name, column in sorted(needs, key=lambda need: ((*BY_COLUMN, *BY_NAME).index(need.kind), need)):
        if kind in BY_NAME:
            document.setdefault(kind, []).append(name)
        elif (columns := document.setdefault(kind, {}).setdefault(name, [] if column else "all")) != "all":
            columns.append(column)
    return document
