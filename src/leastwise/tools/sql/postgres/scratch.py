"""A role that exists only within the planning transaction, and the search for the least that it needs.

Grant whatever each refusal names until there is none, then take away all that can go. PostgreSQL is the judge of every
step, so no SQL is parsed.
"""

import re
import secrets
from collections.abc import Callable, Collection, Iterator

import psycopg

from leastwise.policy.declared.needs import BY_COLUMN, Need
from leastwise.tools.sql.postgres import trials
from leastwise.tools.sql.postgres.catalog import Catalog
from leastwise.tools.sql.postgres.link import Refused
from leastwise.tools.sql.review import CannotRun

MUST_GRANT = "The --admin login must be able to grant that"

# An index or a join method can use an operator without asking for the right to run its function.
_SETTINGS = "".join(f"SET LOCAL enable_{it} = off;" for it in ("indexscan", "bitmapscan", "hashjoin", "mergejoin"))
_SCHEMAS = """SELECT quote_ident(nspname) FROM pg_namespace
    WHERE nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(oid, 'USAGE WITH GRANT OPTION') ORDER BY 1"""
# A policy for the real role may read other tables, with that role's rights.
_POLICIES_OF_ROLE = """SELECT quote_ident(polname), polrelid::regclass::text FROM pg_policy WHERE EXISTS (
    SELECT FROM pg_roles, unnest(polroles) target
    WHERE rolname = %s AND target <> 0 AND pg_has_role(pg_roles.oid, nullif(target, 0), 'USAGE')
)"""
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

type Trial = Callable[[Collection[Need]], Refused | None]


class Scratch:
    def __init__(self, catalog: Catalog, role: str) -> None:
        """It stands in for `role`. Make it in a transaction, and roll that back."""
        self.name = f"leastwise_plan_{secrets.token_hex(6)}"
        self._catalog = catalog
        with catalog.qualifying():
            self._schemas = [Need("schemas", name) for (name,) in catalog.rows(_SCHEMAS)]
            policies = catalog.rows(_POLICIES_OF_ROLE, role)
        # What PUBLIC holds today would hide a need.
        public = (it for it in catalog.grants(self.name) if it.meets and not it.is_built_in)
        setup = [f"CREATE ROLE {self.name}; GRANT {self.name} TO CURRENT_USER;", _SETTINGS, trials.SAMPLE_CALLER]
        setup += (catalog.spell.revoking(grant, filter(None, [grant.column])) for grant in public)
        setup += (f"ALTER POLICY {name} ON {table} TO {self.name};" for name, table in policies)
        catalog.connection.execute("\n".join(setup).encode())

    def trial(self, act: Callable[[], object], *, writes: bool = False) -> Trial:
        """`act` raises Refused. Whatever it does is rolled back."""
        catalog = self._catalog

        def trial(granted: Collection[Need]) -> Refused | None:
            setup = ["DEALLOCATE ALL;", *catalog.spell.granting(granted, self.name)]
            setup += self._sparing_sequences(granted) if writes else ["SET LOCAL transaction_read_only = on;"]
            try:
                with catalog.connection.transaction(force_rollback=True):
                    catalog.connection.execute("".join([*setup, f"SET LOCAL ROLE {self.name}"]).encode())
                    act()
            except Refused as refusal:
                return refusal
            except psycopg.errors.InsufficientPrivilege as error:
                raise CannotRun(f"{error.diag.message_primary}. {MUST_GRANT}") from None
            return None

        return trial

    def least_beyond(self, held: Collection[Need], trial: Trial) -> tuple[list[Need], Refused | None]:
        """What the trial needs in order to get as far as it can, and the error that it then ends in, if any."""
        added = [schema for schema in self._schemas if schema not in held]
        while (ending := trial([*held, *added])) is not None and ending.state == trials.DENIED:
            if not (more := [need for need in self._named_in(str(ending)) if need not in held and need not in added]):
                break
            added += more
        return _shrunk(added, lambda fewer: _state(trial([*held, *fewer])) == _state(ending)), ending

    def _sparing_sequences(self, granted: Collection[Need]) -> list[str]:
        names = [need.name for need in granted]
        with self._catalog.qualifying():
            return [statement for (statement,) in self._catalog.rows(_SPARING_SEQUENCES, names, names)]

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


def _state(refusal: Refused | None) -> tuple[str, ...] | None:
    return None if refusal is None else (refusal.state, refusal.source, str(refusal) * (refusal.state == trials.DENIED))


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
