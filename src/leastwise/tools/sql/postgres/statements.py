"""A tool's statement and values as PostgreSQL takes them. No value is ever part of the text."""

import re
from typing import NamedTuple

from psycopg.postgres import types

from leastwise.core.values import JsonObject, to_json
from leastwise.policy.declared.parameters import Parameter
from leastwise.policy.declared.sql import Sql
from leastwise.policy.declared.sql_text import Slot, Statement, Use

_INFERRED = 0
_TEXT, _INTEGER, _BIGINT = (types[name].oid for name in ("text", "int4", "int8"))
# Text is left for the server to place, so that it can be compared with a uuid, a date or an enum.
_TYPE_IDS = {"integer": _INTEGER, "number": types["numeric"].oid, "boolean": types["bool"].oid}
_WORDS = {Use.IN: "= ANY (${})", Use.NOT_IN: "<> ALL (${})"}
_GROUPS = re.compile(r"\b(?:GROUP|DISTINCT)\b", re.IGNORECASE)
_IS_A_QUERY = re.compile(r"\(|(?:SELECT|WITH|VALUES|TABLE)\b", re.IGNORECASE)


class Place(NamedTuple):
    parameter: Parameter
    only_tests_null: bool
    occurrence: int


class Query:
    def __init__(self, tool: str, sql: Sql, statement: Statement) -> None:
        numbers: dict[Place, int] = {}
        # Each use of a text finds its own type, as a literal does. But $1 and $2 would not count as one expression.
        repeats_expressions = _GROUPS.search(statement.spelled(lambda _: ""))

        def spell(slot: Slot) -> str:
            parameter = sql.parameters[slot.name]
            is_apart = parameter.type not in _TYPE_IDS and not repeats_expressions
            place = Place(parameter, slot.use is Use.NULL_TEST, len(numbers) * is_apart)
            return _WORDS.get(slot.use, "${}").format(numbers.setdefault(place, len(numbers) + 1))

        self.body = statement.spelled(spell)
        self.places = list(numbers)
        self.types = tuple(
            _TEXT if it.only_tests_null else _TYPE_IDS.get(it.parameter.type, _INFERRED) for it in numbers
        )
        self._label = f"/* leastwise: {tool} */ "
        self._can_be_limited = not sql.writes and bool(_IS_A_QUERY.match(self.body))

    def text(self, most_rows: int) -> bytes:
        """It asks for one row more than may be kept, to learn whether there are more."""
        if not self._can_be_limited:
            return f"{self._label}{self.body}".encode()
        return f"{self._label}SELECT * FROM ({self.body}) AS capped LIMIT {min(most_rows + 1, 2**62)}".encode()

    def values(self, arguments: JsonObject) -> tuple[tuple[int, ...], list[bytes | None]]:
        """An integer is as narrow as will hold it, as a literal would be: many functions take no bigint."""
        given = [arguments.get(place.parameter.name) for place in self.places]
        pairs = zip(self.types, given, strict=True)
        kinds = tuple(_BIGINT if kind == _INTEGER and value and abs(value) >= 2**31 else kind for kind, value in pairs)
        return kinds, [
            None if value is None else _text(value, it.parameter).encode()
            for value, it in zip(given, self.places, strict=True)
        ]

    def named(self, message: str) -> str:
        """A server's message with each `$1` as the policy spells it."""
        names = {f"${number}": f":{place.parameter.name}" for number, place in enumerate(self.places, 1)}
        return re.sub(r"\$[0-9]+", lambda found: names.get(found[0], found[0]), message)


def _text(value: object, parameter: Parameter) -> str:
    if type(value) is not list or parameter.item_type in ("array", "object"):
        return value if type(value) is str else to_json(value)
    items = (_text(item, parameter).replace("\\", "\\\\").replace('"', '\\"') for item in value)
    return "{" + ",".join(f'"{item}"' for item in items) + "}"


def queries_of(tool: str, sql: Sql) -> list[Query]:
    return [Query(tool, sql, statement) for statement in dict.fromkeys(sql.statements.values())]
