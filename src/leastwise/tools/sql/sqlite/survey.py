"""What each tool's SQL needs of a SQLite file. Compiling a statement shows it, and runs nothing."""

import sqlite3
from collections.abc import Iterable, Iterator

from leastwise.core.values import listing
from leastwise.policy.declared.needs import EVERY_COLUMN, WRITES, Need
from leastwise.policy.declared.sql import Sql
from leastwise.tools.sql import probes
from leastwise.tools.sql.review import CannotRun, Finding, Review, Wants, digest_of
from leastwise.tools.sql.sqlite.connection import hold, storage_owners, text_of, values_for
from leastwise.tools.sql.sqlite.role import ANY_ROW, Role, folded

_BEYOND_ROWS = ("ATTACH ':memory:' AS other", "PRAGMA query_only", "CREATE TABLE leastwise_probe (x)", "BEGIN")


class Survey:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.owners = storage_owners(connection)
        self._schema = connection.execute("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL").fetchall()
        self.structure: dict[str, str] = {}

    def needs_of(self, sql: Sql, *, pinning: bool = True) -> frozenset[Need]:
        """Raises CannotRun. When `pinning`, the views and triggers behind it are added to `structure`."""
        recorder = self._compiled(sql, None)
        if not sql.writes and (changed := sorted({need.name for need in recorder.asked if need.kind in WRITES})):
            raise CannotRun(f"it has `effect: read`, but would change {listing(changed)}")
        for kind, name, definition in self._schema:
            if pinning and kind in ("view", "trigger") and folded(name) in recorder.passed_through:
                self.structure[f"the {kind} {name}"] = digest_of(definition)
        by_column = {need.name for need in recorder.asked if need.kind == "select" and need.column != ANY_ROW}
        return frozenset(recorder.asked - {Need("select", name, ANY_ROW) for name in by_column})

    def review(self, wants: Wants, review: Review) -> dict[str, frozenset[Need]]:
        """Gives each tool's role. With nothing planned or stated, that is what its SQL needs today."""
        roles = {}
        for name, sql in wants.tools.items():
            planned, stated = wants.planned(name), sql.stated_needs
            roles[name] = (planned or frozenset()) | frozenset(self._through_views(stated or ()))
            try:
                needed = self.needs_of(sql, pinning=planned is not None)
                if planned is None and stated is None:
                    roles[name] = needed
                self._compiled(sql, roles[name])
            except CannotRun as error:
                review.findings.append(Finding("fault", f"`{name}` cannot run: {error}"))
        review.needs, review.structure = frozenset().union(*roles.values()), self.structure
        review.findings += wants.changes(self.structure, review.release)
        return roles

    def probe(self, needs: frozenset[Need]) -> dict[str, list[str]]:
        """With the needs of all the tools together, which is more than any one of them is allowed."""
        self._connection.set_authorizer(None)
        statements = [*_BEYOND_ROWS, *self._forbidden(needs)]
        hold(self._connection, needs, self.owners)
        outcomes: dict[str, list[str]] = {}
        for statement in statements:
            outcomes.setdefault(self._outcome(statement), []).append(statement)
        return outcomes

    def _forbidden(self, needs: frozenset[Need]) -> Iterator[str]:
        tables = probes.by_table([Need(kind, folded(name), folded(column)) for kind, name, column in needs])
        for kind, name, _ in self._schema:
            if kind in ("table", "view") and name not in self.owners:
                own = [
                    it._replace(column=EVERY_COLUMN) if it.kind == "insert" else it
                    for it in tables.get(folded(name), ())
                ]
                yield from probes.forbidden(own, probes.quoted(name), self._columns(name), is_sqlite=True)

    def _columns(self, table: str) -> list[str]:
        try:
            return [
                folded(name) for (name,) in self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])
            ]
        except sqlite3.OperationalError:  # A view over a table that is gone.
            return []

    def _outcome(self, statement: str) -> str:
        try:
            self._connection.execute(f"EXPLAIN {statement}").close()
        except sqlite3.Error as error:
            known = {sqlite3.SQLITE_AUTH: probes.REFUSED, sqlite3.SQLITE_ERROR: probes.IMPOSSIBLE}
            return known.get(error.sqlite_errorcode, str(error))
        return probes.ALLOWED

    def _through_views(self, stated: Iterable[Need]) -> Iterator[Need]:
        """To read a view is to read what it reads."""
        views = {folded(name) for kind, name, _ in self._schema if kind == "view"}
        for need in stated:
            yield need
            if need.kind == "select" and folded(need.name) in views:
                recorder = hold(self._connection, None, self.owners)
                self._outcome(f"SELECT 1 FROM {probes.quoted(need.name)}")
                yield from (read for read in recorder.asked if folded(read.name) != folded(need.name))

    def _compiled(self, sql: Sql, needs: Iterable[Need] | None) -> Role:
        role = hold(self._connection, needs, self.owners)
        try:
            for statement in sql.statements.values():
                self._connection.execute(f"EXPLAIN {text_of(statement)}", values_for(sql, {})).close()
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise
            raise CannotRun(error) from None
        return role
