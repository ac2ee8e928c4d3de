"""Questions to PostgreSQL's catalog, which any login may read."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import class_row

from leastwise.policy.declared.needs import BY_COLUMN, Need
from leastwise.policy.postgres_url import PostgresUrl
from leastwise.tools.sql.failures import Unavailable
from leastwise.tools.sql.postgres.grants import Grant, Speller
from leastwise.tools.sql.postgres.link import CONNECT_SECONDS
from leastwise.tools.sql.review import OFF, digest_of

MAKE_LARGE_OBJECTS = ("lo_create", "lo_creat", "lo_from_bytea")

_OLDEST_RELEASE = 15
_SETTINGS = "SET jit = off; SET lock_timeout = '5s'; SET statement_timeout = '25s'"
_ONE_SPELLING = """SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL quote_all_identifiers = off;
    SET LOCAL TimeZone = UTC; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 1; SET LOCAL bytea_output = hex"""


class Power(NamedTuple):
    kind: str
    name: str
    detail: str
    through: str | None

    @property
    def is_own_superuser(self) -> bool:
        return (self.kind, self.name, self.through) == ("attribute", "SUPERUSER", None)


class Catalog:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self.release = str(connection.info.server_version // 10_000)
        self.login, self.database = self.row("SELECT session_user, quote_ident(current_database())")
        self.spell = Speller({word for (word,) in self.rows("SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'")})

    def row(self, query: str, *values: object) -> Any:
        return self.connection.execute(query.encode(), values or None).fetchone()

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query.encode(), values or None).fetchall()

    @contextmanager
    def qualifying(self) -> Iterator[None]:
        """Within this, names have their schemas, values have one spelling, and nothing can stand in for a built-in."""
        with self.connection.transaction(force_rollback=True):
            self.connection.execute(_ONE_SPELLING)
            yield

    def grants(self, role: str) -> list[Grant]:
        """Without what every login has of the built-in tables and functions."""
        asked = {"role": role, "noted_functions": list(MAKE_LARGE_OBJECTS)}
        with self.qualifying(), self.connection.cursor(row_factory=class_row(Grant)) as cursor:
            found = cursor.execute(_query("grants"), asked).fetchall()
        return [
            grant
            for grant in found
            if not (grant.is_stock and grant.is_built_in) or grant.runs_as_owner or makes_large_objects(grant)
        ]

    def powers(self, role: str) -> list[Power]:
        with self.qualifying():
            return list(map(Power._make, self.connection.execute(_query("powers"), {"role": role})))

    def structure(self, role: str, needs: Collection[Need]) -> dict[str, str]:
        uses = {(need.name, need.kind) for need in needs if need.kind not in ("schemas", "sequences")}
        asked = {"role": role, "names": [name for name, _ in uses], "kinds": [kind for _, kind in uses]}
        with self.qualifying():
            found = self.connection.execute(_query("structure"), asked).fetchall()
        return {name: OFF if definition is None else digest_of(definition) for name, definition in sorted(found)}

    def tables(self) -> list[tuple[str, list[str]]]:
        """Every table and view of a user's, with its columns."""
        with self.qualifying():
            return self.rows(
                """SELECT oid::regclass::text, ARRAY(SELECT attname::text FROM pg_attribute
                    WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
                FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
                ORDER BY 1"""
            )

    def resolved(self, stated: Iterable[Need]) -> set[Need]:
        """With each name as this login would read it, in full, and with the schema that it is in."""
        needs: set[Need] = set()
        places: dict[tuple[str, str], tuple[str, str | None]] = {}
        for need in stated:
            key = "table" if need.kind in (*BY_COLUMN, "delete", "sequences") else need.kind, need.name
            name, schema = places[key] = places.get(key) or self._place(*key)
            needs.add(need._replace(name=name))
            if schema not in (None, "pg_catalog", "information_schema"):
                needs.add(Need("schemas", str(schema)))
        return needs

    def _place(self, kind: str, name: str) -> tuple[str, str | None]:
        function = "regprocedure" if "(" in name else "regproc"
        reader, writer, table = {
            "table": ("regclass", "regclass", "pg_class"),
            "functions": (function, "regprocedure", "pg_proc"),
            "schemas": ("regnamespace", "regnamespace", "pg_namespace"),
        }[kind]
        try:
            with self.connection.transaction():
                [oid] = self.row(f"SELECT pg_catalog.to_{reader}(%s)::oid::bigint", name)
        except psycopg.ProgrammingError:  # As for a schema that the login may not use. It is then reported as lacking.
            oid = None
        if oid is None:
            return name, None
        with self.qualifying():
            query = f"SELECT %s::oid::{writer}::text, (pg_identify_object('{table}'::regclass, %s::oid, 0)).schema"
            found: tuple[str, str | None] = self.row(query, oid, oid)
        return found


def makes_large_objects(grant: Grant) -> bool:
    return grant.kind == "ROUTINE" and grant.name.partition("(")[0] in MAKE_LARGE_OBJECTS


@cache
def _query(name: str) -> bytes:
    return files(__package__).joinpath(f"{name}.sql").read_bytes()


@contextmanager
def inspecting(url: PostgresUrl) -> Iterator[Catalog]:
    """Raises Unavailable, for whatever goes wrong on the connection."""
    try:
        with closing(url.connect(CONNECT_SECONDS)) as connection:
            connection.prepare_threshold = None
            if connection.info.server_version < _OLDEST_RELEASE * 10_000:
                raise Unavailable(f"{url.name} is older than PostgreSQL {_OLDEST_RELEASE}")
            connection.execute(_SETTINGS)
            yield Catalog(connection)
    except ConnectionError as error:
        raise Unavailable(error) from None
    except psycopg.Error as error:
        raise Unavailable(
            f"{url.name} answered: {error.diag.message_primary or ' '.join(str(error).split())}"
        ) from None
