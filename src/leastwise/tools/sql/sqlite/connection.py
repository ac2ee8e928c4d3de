"""One connection to a SQLite file, held to a role."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from leastwise.core import limits
from leastwise.core.values import JsonObject, to_json
from leastwise.policy.declared.needs import Need
from leastwise.policy.declared.sql import Sql
from leastwise.policy.declared.sql_text import Slot, Statement, Use
from leastwise.tools.sql.sqlite.role import Role

LOCK_SECONDS = 10.0

# With `+`, an item is compared as a literal would be.
_WORDS = {Use.IN: "IN (SELECT +value FROM json_each(:{}))", Use.NOT_IN: "NOT IN (SELECT +value FROM json_each(:{}))"}


def connect(path: Path, *, writes: bool, seconds: float = LOCK_SECONDS) -> sqlite3.Connection:
    """It never creates the file."""
    address = f"{path.as_uri()}?mode={'rw' if writes else 'ro'}"
    connection = sqlite3.connect(address, timeout=seconds, uri=True, autocommit=True, check_same_thread=False)
    connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_FKEY)
    connection.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.RESULT_BYTES)
    return connection


def storage_owners(connection: sqlite3.Connection) -> dict[str, str]:
    """For each table that holds a virtual table's data, that virtual table."""
    shadows = connection.execute("SELECT name FROM pragma_table_list WHERE type = 'shadow'")
    return {name: name.rpartition("_")[0] for (name,) in shadows}


def hold(connection: sqlite3.Connection, needs: Iterable[Need] | None, owners: dict[str, str]) -> Role:
    connection.set_authorizer(role := Role(needs, owners))
    return role


def text_of(statement: Statement) -> str:
    """The comment keeps a tool's `COMMIT` apart from ours, which SQLite has cached and would not ask about again."""

    def spell(slot: Slot) -> str:
        return _WORDS.get(slot.use, ":{}").format(slot.name)

    return f"/* tool */ {statement.spelled(spell)}"


def values_for(sql: Sql, arguments: JsonObject) -> JsonObject:
    given = {name: to_json(value) if type(value) in (list, dict) else value for name, value in arguments.items()}
    return dict.fromkeys(sql.parameters) | given
