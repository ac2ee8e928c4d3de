"""The authorizer. SQLite asks it about each thing that a statement would do, and it allows only what is needed."""

import sqlite3
from collections.abc import Iterable, Mapping

from leastwise.policy.declared.needs import EVERY_COLUMN, Need

ANY_ROW = "ROWID"
"""What `count(*)` needs. SQLite reports it as a read of no column."""

_KINDS = {
    sqlite3.SQLITE_READ: "select",
    sqlite3.SQLITE_INSERT: "insert",
    sqlite3.SQLITE_UPDATE: "update",
    sqlite3.SQLITE_DELETE: "delete",
}
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION)
# These read only their arguments.
_TABLE_FUNCTIONS = ("json_each", "json_tree", "jsonb_each", "jsonb_tree")


class Role:
    """With no `needs`, it allows any read or change of rows, and notes what was asked."""

    def __init__(self, needs: Iterable[Need] | None, owners: Mapping[str, str]) -> None:
        self._owners = owners
        self._columns: dict[tuple[str, str], set[str]] | None = None if needs is None else {}
        for kind, table, column in needs or ():
            assert self._columns is not None
            self._columns.setdefault((kind, folded(table)), set()).add(folded(column))
        self.asked: set[Need] = set()
        self.passed_through: set[str] = set()
        """The views and triggers on the way. A CTE may take one's name, so nothing is allowed on account of these."""
        self.is_framing = False
        """Set while our own BEGIN or COMMIT runs."""

    def __call__(self, action: int, table: str | None, column: str | None, _: str | None, inside: str | None) -> int:
        if inside:
            self.passed_through.add(folded(inside))
        return sqlite3.SQLITE_OK if self._allows(action, table or "", column or "") else sqlite3.SQLITE_DENY

    def _allows(self, action: int, table: str, column: str) -> bool:
        kind = _KINDS.get(action)
        if kind is None:
            is_version = action == sqlite3.SQLITE_PRAGMA and table == "data_version"  # Full-text search asks.
            return action in _HARMLESS or is_version or (action == sqlite3.SQLITE_TRANSACTION and self.is_framing)
        if kind == "select" and table in _TABLE_FUNCTIONS:
            return True
        if owner := self._owners.get(table):
            # A virtual table prepares its own statements on the tables that hold its data. No other can write there.
            return self._columns is None or any(table == folded(owner) for _, table in self._columns)
        if self._columns is None:
            self.asked.add(Need(kind, table, column or (ANY_ROW if kind == "select" else EVERY_COLUMN)))
            return kind == "select" or not table.startswith("sqlite_")
        return self._may(kind, table, column)

    def _may(self, kind: str, table: str, column: str) -> bool:
        if (columns := (self._columns or {}).get((kind, folded(table)))) is None:
            return False
        return (column in ("", ANY_ROW) and kind != "update") or EVERY_COLUMN in columns or folded(column) in columns


def folded(name: str) -> str:
    """SQLite ignores the case of ASCII letters only."""
    return name.encode().lower().decode()
