"""Find the fewest privileges under which a tool's SQL runs, by trying it as a scratch role.

Grant whatever each refusal names until there is none, then take away all that can go. PostgreSQL is the judge of
every step, so no SQL is parsed. It all happens in one transaction, which the caller rolls back.
"""

import re
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import psycopg
from psycopg.postgres import types

from leastwise.core.values import listing
from leastwise.policy.declared.needs import BY_COLUMN, WRITES, Need
from leastwise.policy.declared.sql import Sql
from leastwise.tools.sql.postgres import trials
from leastwise.tools.sql.postgres.catalog import Catalog
from leastwise.tools.sql.postgres.link import Refused
from leastwise.tools.sql.postgres.statements import Query
from leastwise.tools.sql.review import CannotRun

# An index or a join method can use an operator without asking for the right to run its function.
_SETTINGS = "".join(f"SET LOCAL enable_{it} = off;" for it in ("indexscan", "bitmapscan", "hashjoin", "mergejoin"))
_EXPLAINABLE = re.compile(r"\(|(?:SELECT|WITH|VALUES|TABLE|INSERT|UPDATE|DELETE|MERGE|CALL)\b", re.IGNORECASE)
_NEXT_VALUE = re.compile(r"nextval\('((?:[^']|'')+)'::regclass\)")
_MUST_GRANT = "The --admin login must be able to grant that"
_SAMPLE_CALLER = "SET LOCAL leastwise.caller = 1; SET LOCAL leastwise.tenant = 1; SET LOCAL statement_timeout = '2s';"
_SAMPLES = {
    **dict.fromkeys(("text", "varchar", "bpchar", "int2", "int4", "int8", "numeric", "bool"), b"1"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), b"2000-01-01"),
    **dict.fromkeys(("json", "jsonb"), b"{}"),
    "uuid": b"00000000-0000-0000-0000-000000000001",
}
_NAMED_IN_MESSAGE = """
    SELECT CASE relkind WHEN 'S' THEN 'sequences' ELSE 'table' END, oid::regclass::text, ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = pg_class.oid AND NOT attisdropped
        ORDER BY attnum < 0, attnum
    ) FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't' AND relname = ANY (%s)
    UNION ALL SELECT 'functions', oid::regprocedure::text, NULL FROM pg_proc WHERE proname = ANY (%s)"""
# A rollback leaves a sequence advanced, unless the transaction has altered it and so works on a copy.
_SPARING_SEQUENCES = """
    SELECT format('ALTER SEQUENCE %%s INCREMENT BY %%s;', seqrelid::regclass, seqincrement) FROM pg_sequence
    WHERE seqrelid::regclass::text = ANY (%s) OR seqrelid IN (
        SELECT objid FROM pg_depend WHERE deptype = 'i' AND refobjid::regclass::text = ANY (%s)
    )"""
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

type Trial = Callable[[Collection[Need]], Refused | None]


class Planned(NamedTuple):
    needs: frozenset[Need]
    runs_code: bool
    """Whether functions or triggers act with the role's own rights, so that other data could make it need more."""


class Planner:
    def __init__(self, catalog: Catalog, role: str) -> None:
        self._catalog = catalog
        self._connection = connection = catalog.connection
        self._role = role
        self._scratch = f"leastwise_plan_{secrets.token_hex(6)}"
        self._plans: list[str] = []
        with catalog.qualifying():
            found = catalog.rows("SELECT quote_ident(nspname) FROM pg_namespace WHERE nspname !~ '^pg_|^information_'")
        self._schemas = [Need("schemas", name) for (name,) in sorted(found)]
        # What PUBLIC holds today would hide a need.
        public = (it for it in catalog.grants(self._scratch) if it.meets and not it.is_built_in)
        setup = [f"CREATE ROLE {self._scratch}; GRANT {self._scratch} TO CURRENT_USER;", _SETTINGS]
        setup += (catalog.spell.revoking(grant, filter(None, [grant.column])) for grant in public)
        connection.execute("\n".join([*setup, *self._row_policies_for_scratch()]).encode())

    def plan(self, tools: Mapping[str, Sql]) -> dict[str, Planned | CannotRun]:
        found: dict[str, Planned | CannotRun] = {}
        for name, sql in tools.items():
            try:
                found[name] = self._planned(name, sql)
            except CannotRun as error:
                found[name] = error
        for name, own in found.items():
            if isinstance(own, Planned) and not own.runs_code:
                others = {
                    need for it in found.values() if isinstance(it, Planned) and it is not own for need in it.needs
                }
                found[name] = own._replace(needs=self._sharing(self._trial(name, tools[name]), own.needs, others))
        return found

    def _planned(self, name: str, sql: Sql) -> Planned:
        queries = _queries(name, sql)
        if not all(_EXPLAINABLE.match(query.body) for query in queries):
            if sql.stated_needs is not None:
                return Planned(frozenset(), False)
            raise CannotRun("PostgreSQL cannot explain this kind of statement, so state its `needs` in the policy")
        explain = self._trial(name, sql)
        candidates, refusal = self._grown(explain, self._schemas)
        if refusal is not None:
            raise CannotRun(_in_words(refusal, queries[0], sql))
        needs = _shrunk(candidates, lambda granted: explain(granted) is None)
        explain(needs)
        needs = [*needs, *self._needed_by_rows(needs)]
        runs_code = any(query.body[:4].upper() == "CALL" for query in queries) or self._runs_code(needs)
        if runs_code:
            run = self._trial(name, sql, runs=True)
            candidates, ending = self._grown(run, [*needs, *self._schemas])
            added = [need for need in dict.fromkeys(candidates) if need not in needs]
            needs += _shrunk(added, lambda granted: _state(run([*needs, *granted])) == _state(ending))
        if not sql.writes and (changed := sorted({need.name for need in needs if need.kind in WRITES})):
            raise CannotRun(f"it has `effect: read`, but would change or lock {listing(changed)}")
        return Planned(frozenset(needs), runs_code)

    def _trial(self, name: str, sql: Sql, *, runs: bool = False) -> Trial:
        queries = _queries(name, sql)

        def trial(granted: Collection[Need]) -> Refused | None:
            setup = ["DEALLOCATE ALL;", *self._catalog.spell.granting(granted, self._scratch), _SAMPLE_CALLER * runs]
            if runs and sql.writes:
                with self._catalog.qualifying():
                    names = [need.name for need in granted]
                    setup += (statement for (statement,) in self._catalog.rows(_SPARING_SEQUENCES, names, names))
            else:
                setup += ["SET LOCAL transaction_read_only = on;"]
            self._plans.clear()
            try:
                with self._connection.transaction(force_rollback=True):
                    self._connection.execute("".join([*setup, f"SET LOCAL ROLE {self._scratch}"]).encode())
                    for query in queries:
                        prepared = trials.prepare(self._catalog, query)
                        self._plans.append(trials.explain(self._catalog, prepared, query))
                        if runs:
                            self._run(prepared)
            except Refused as refusal:
                return refusal
            except psycopg.errors.InsufficientPrivilege as error:
                raise CannotRun(f"{error.diag.message_primary}. {_MUST_GRANT}") from None
            return None

        return trial

    def _run(self, prepared: bytes) -> None:
        wire = self._connection.pgconn
        described = trials.checked(wire.describe_prepared(prepared))
        kinds = (types.get(described.param_type(at)) for at in range(described.nparams))
        samples: list[Any] = [_SAMPLES.get(kind.name) if kind else None for kind in kinds]
        trials.checked(wire.exec_prepared(prepared, samples))

    def _grown(self, trial: Trial, start: list[Need]) -> tuple[list[Need], Refused | None]:
        granted = list(start)
        while (refusal := trial(granted)) is not None and refusal.state == trials.DENIED:
            if not (more := [need for need in self._named_in(str(refusal)) if need not in granted]):
                break
            granted += more
        return granted, refusal

    def _named_in(self, message: str) -> Iterator[Need]:
        """Whatever the server's language, the object's name is some run of the message's words."""
        words = message.split(" ")
        runs = {" ".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
        names = [*runs, *(run.strip('"»«“”') for run in runs), *re.findall(r"\w+", message, re.ASCII)]
        with self._catalog.qualifying():
            found = self._catalog.rows(_NAMED_IN_MESSAGE, names, names)
        for kind, name, columns in found:
            if kind == "table":
                yield from (Need(use, name, column) for use in BY_COLUMN for column in columns)
                yield Need("delete", name)
            else:
                yield Need(kind, name)
                yield from (Need(use, name) for use in ("select", "update") if kind == "sequences")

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

    def _runs_code(self, needs: list[Need]) -> bool:
        with self._catalog.qualifying():
            query = """SELECT FROM pg_proc JOIN pg_language ON pg_language.oid = prolang
                WHERE NOT prosecdef AND lanname NOT IN ('c', 'internal')
                AND pg_proc.oid::regprocedure::text = ANY (%s)"""
            functions = self._catalog.rows(query, [need.name for need in needs if need.kind == "functions"])
        return bool(functions) or any(it.startswith("the trigger") for it in self._catalog.structure(self._role, needs))

    def _sharing(self, trial: Trial, own: frozenset[Need], others: set[Need]) -> frozenset[Need]:
        """`count(*)` and FOR UPDATE take any one column, so one that another tool needs anyway will do."""
        for need in sorted(own - others):
            same = [it for it in sorted(others) if it[:2] == need[:2]]
            if same and trial(swapped := own - {need} | {same[0]}) is None:
                own = swapped
        return own

    def _row_policies_for_scratch(self) -> Iterator[str]:
        """A policy for the real role may read other tables, with that role's rights."""
        with self._catalog.qualifying():
            query = """SELECT quote_ident(polname), polrelid::regclass::text FROM pg_policy
                WHERE (SELECT oid FROM pg_roles WHERE rolname = %s) = ANY (polroles)"""
            found = self._catalog.rows(query, self._role)
        return (f"ALTER POLICY {name} ON {table} TO {self._scratch};" for name, table in found)


def _queries(name: str, sql: Sql) -> list[Query]:
    return [Query(name, sql, statement) for statement in dict.fromkeys(sql.statements.values())]


def _state(refusal: Refused | None) -> tuple[str, str] | None:
    return None if refusal is None else (refusal.state, refusal.source)


def _shrunk(candidates: list[Need], is_enough: Callable[[list[Need]], bool]) -> list[Need]:
    """Later ones are given up first, by halves, so that a few needs among many take few trials."""
    kept, waiting = candidates, [candidates]
    while waiting:
        part = waiting.pop()
        dropped = set(part)
        fewer = [need for need in kept if need not in dropped]
        if part and is_enough(fewer):
            kept = fewer
        elif len(part) > 1:
            waiting += part[: len(part) // 2], part[len(part) // 2 :]
    return kept


def _in_words(refusal: Refused, query: Query, sql: Sql) -> str:
    message = query.named(str(refusal))
    if refusal.state == trials.DENIED:
        return f"{message}. {_MUST_GRANT}"
    if refusal.state in ("42P18", "42P08"):
        return f"{message}. Give it a cast, as in `:name::text`"
    return f"{message}. A `read` tool may only be a query" if refusal.state == "0A000" and not sql.writes else message
