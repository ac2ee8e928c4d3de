"""Find the fewest privileges under which each tool's SQL runs."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from psycopg.postgres import types

from leastwise.core.values import listing
from leastwise.policy.declared.needs import WRITES, Need
from leastwise.policy.declared.sql import Sql
from leastwise.tools.sql.postgres import trials
from leastwise.tools.sql.postgres.catalog import Catalog
from leastwise.tools.sql.postgres.link import Refused
from leastwise.tools.sql.postgres.scratch import MUST_GRANT, Scratch, Trial
from leastwise.tools.sql.postgres.statements import Query, queries_of
from leastwise.tools.sql.postgres.triggers import needs_of_triggers
from leastwise.tools.sql.review import CannotRun

_EXPLAINABLE = re.compile(r"\(|(?:SELECT|WITH|VALUES|TABLE|INSERT|UPDATE|DELETE|MERGE|CALL)\b", re.IGNORECASE)
_NEXT_VALUE = re.compile(r"nextval\('((?:[^']|'')+)'::regclass\)")
_SAMPLES = {
    **dict.fromkeys(("text", "varchar", "bpchar", "int2", "int4", "int8", "numeric", "bool"), b"1"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), b"2000-01-01"),
    **dict.fromkeys(("json", "jsonb"), b"{}"),
    "uuid": b"00000000-0000-0000-0000-000000000001",
}
# What a row needs only as it is written, which a plan does not show.
_NEEDED_BY_ROWS = """
    SELECT DISTINCT CASE refclassid WHEN 'pg_proc'::regclass THEN 'functions' ELSE 'sequences' END,
        CASE refclassid WHEN 'pg_proc'::regclass THEN refobjid::regprocedure::text ELSE refobjid::regclass::text END
    FROM pg_depend JOIN (
        SELECT d.tableoid, d.oid, adrelid FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE attgenerated <> '' OR %s AND attname <> ALL (%s)
        UNION ALL SELECT tableoid, oid, conrelid FROM pg_constraint WHERE contype = 'c'
        UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid FROM pg_index
    ) parts (class, part, owner) ON (classid, objid) = (class, part)
    WHERE owner::regclass::text = %s AND (
        refclassid = 'pg_proc'::regclass
        OR refclassid = 'pg_class'::regclass AND refobjid IN (SELECT seqrelid FROM pg_sequence)
    )"""


class Planned(NamedTuple):
    needs: frozenset[Need]
    runs_code: bool = False
    """Whether functions or triggers act with the role's own rights, so that other data could make it need more."""
    doubts: tuple[str, ...] = ()
    """Such code that did not run to its end."""


class Planner:
    def __init__(self, catalog: Catalog, role: str) -> None:
        self._catalog = catalog
        self._role = role
        self._scratch = Scratch(catalog, role)
        self._plans: list[str] = []

    def plan(self, tools: Mapping[str, Sql]) -> dict[str, Planned | CannotRun]:
        found: dict[str, Planned | CannotRun] = {}
        for name, sql in tools.items():
            try:
                found[name] = self._planned(sql, queries_of(name, sql))
            except CannotRun as error:
                found[name] = error
        for name, own in found.items():
            if isinstance(own, Planned) and own.needs and not own.runs_code:
                others = [it.needs for it in found.values() if isinstance(it, Planned) and it is not own]
                explain = self._scratch.trial(partial(self._explain, queries_of(name, tools[name])))
                found[name] = own._replace(needs=_sharing(explain, own.needs, frozenset().union(*others)))
        return found

    def _planned(self, sql: Sql, queries: list[Query]) -> Planned:
        if not all(_EXPLAINABLE.match(query.body) for query in queries):
            if sql.stated_needs is not None:
                return Planned(frozenset())
            raise CannotRun("PostgreSQL cannot explain this kind of statement, so state its `needs` in the policy")
        explain = self._scratch.trial(partial(self._explain, queries))
        needs, refusal = self._scratch.least_beyond((), explain)
        if refusal is not None:
            raise CannotRun(_in_words(refusal, queries[0], sql))
        if not sql.writes and (changed := sorted({need.name for need in needs if need.kind in WRITES})):
            raise CannotRun(f"it has `effect: read`, but would change or lock {listing(changed)}")
        explain(needs)
        return self._with_code(sql, queries, [*needs, *self._needed_by_rows(needs)])

    def _with_code(self, sql: Sql, queries: list[Query], needs: list[Need]) -> Planned:
        """A plan does not show what the body of a function or a trigger needs, so those are run."""
        calls = any(query.body[:4].upper() == "CALL" for query in queries) or self._has_functions(needs)
        if not calls and not any(it.startswith("the trigger") for it in self._catalog.structure(self._role, needs)):
            return Planned(frozenset(needs))
        run = self._scratch.trial(partial(self._run, queries), writes=sql.writes)
        added, ending = self._scratch.least_beyond(needs, run)
        needs += (need for need in added if sql.writes or need.kind not in WRITES)
        added, doubts = needs_of_triggers(self._catalog, self._scratch, needs)
        doubts += [f"its sample run ended in: {ending}"] * (calls and ending is not None)
        return Planned(frozenset([*needs, *added]), True, tuple(doubts))

    def _explain(self, queries: list[Query]) -> None:
        self._plans = [trials.explain(self._catalog, query) for query in queries]

    def _run(self, queries: list[Query]) -> None:
        wire = self._catalog.connection.pgconn
        self._catalog.connection.execute(trials.BRIEFLY)
        for query in queries:
            prepared, type_ids = trials.prepare(self._catalog, query)
            samples: list[Any] = [_SAMPLES.get(kind.name) if kind else None for kind in map(types.get, type_ids)]
            trials.checked(wire.exec_prepared(prepared, samples))

    def _needed_by_rows(self, needs: list[Need]) -> set[Need]:
        written = (name.replace("''", "'") for plan in self._plans for name in _NEXT_VALUE.findall(plan))
        found = {
            need for need in self._catalog.resolved(Need("sequences", it) for it in written) if need.kind != "schemas"
        }
        for table in {need.name for need in needs if need.kind in ("insert", "update")}:
            inserted = [need.column for need in needs if (need.kind, need.name) == ("insert", table)]
            with self._catalog.qualifying():
                found.update(Need(*row) for row in self._catalog.rows(_NEEDED_BY_ROWS, bool(inserted), inserted, table))
        return found - set(needs)

    def _has_functions(self, needs: list[Need]) -> bool:
        query = """SELECT FROM pg_proc JOIN pg_language ON pg_language.oid = prolang
            WHERE NOT prosecdef AND lanname NOT IN ('c', 'internal') AND pg_proc.oid::regprocedure::text = ANY (%s)"""
        with self._catalog.qualifying():
            return bool(self._catalog.rows(query, [need.name for need in needs if need.kind == "functions"]))


def _sharing(explain: Trial, own: frozenset[Need], others: frozenset[Need]) -> frozenset[Need]:
    """`count(*)` and FOR UPDATE take any one column, so one that another tool needs anyway will do."""
    for need in sorted(own - others):
        same = [it for it in sorted(others) if it[:2] == need[:2]]
        if same and explain(swapped := own - {need} | {same[0]}) is None:
            own = swapped
    return own


def _in_words(refusal: Refused, query: Query, sql: Sql) -> str:
    message = query.named(str(refusal))
    if refusal.state == trials.DENIED:
        return f"{message}. {MUST_GRANT}"
    if refusal.state in ("42P18", "42P08"):
        return f"{message}. Give it a cast, as in `:name::text`"
    return f"{message}. A `read` tool may only be a query" if refusal.state == "0A000" and not sql.writes else message
