"""What a tool's triggers need.

Sample values may match no row, or break a constraint, and then no trigger fires. So each trigger is also put on a copy
of its table that has one row and no constraints, and is fired there.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import psycopg

from leastwise.policy.declared.needs import WRITES, Need
from leastwise.tools.sql.postgres import trials
from leastwise.tools.sql.postgres.catalog import Catalog
from leastwise.tools.sql.postgres.scratch import Scratch

_EVENTS = {"insert": 4, "delete": 8, "update": 16}
_TRIGGERS = """
    WITH RECURSIVE written (oid, is_named) AS (
        SELECT oid, true FROM pg_class WHERE oid::regclass::text = %s
        UNION
        SELECT refobjid, false
        FROM written JOIN pg_rewrite r ON ev_class = written.oid
            JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        WHERE refclassid = 'pg_class'::regclass AND refobjid <> ev_class
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ev_class AND tgtype & 64 > 0)
    )
    SELECT quote_ident(tgname), tgrelid::regclass::text, quote_ident(relname), pg_get_triggerdef(t.oid), is_named,
    ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = tgrelid AND attnum > 0 AND NOT attisdropped
            AND (cardinality(tgattr::int2[]) = 0 OR attnum = ANY (tgattr))
    )
    FROM written JOIN pg_class USING (oid) JOIN pg_trigger t ON tgrelid = written.oid JOIN pg_proc p ON p.oid = tgfoid
    WHERE NOT tgisinternal AND tgenabled IN ('O', 'A') AND NOT prosecdef AND tgtype & %s > 0 ORDER BY 2, 1"""


class _Trigger(NamedTuple):
    name: str
    table: str
    bare_table: str
    definition: str
    is_on_named_table: bool
    """As opposed to one beneath the view that the tool names."""
    columns: list[str]
    """Those whose update fires it."""


def needs_of_triggers(catalog: Catalog, scratch: Scratch, needs: Collection[Need]) -> tuple[list[Need], list[str]]:
    """What they need beyond `needs`, and a sentence on each that did not run to its end."""
    added: list[Need] = []
    doubts = []
    for kind, table in sorted({need[:2] for need in needs if need.kind in WRITES}):
        with catalog.qualifying():
            triggers = list(map(_Trigger._make, catalog.rows(_TRIGGERS, table, _EVENTS[kind])))
        for trigger in triggers:
            columns = [it for it in trigger.columns if Need(kind, table, it) in needs or not trigger.is_on_named_table]
            if kind != "update" or columns:
                more, ending = _fired(catalog, scratch, trigger, kind, columns, [*needs, *added])
                added += more
                doubts += [f"the trigger {trigger.name} on {trigger.table} ended in: {ending}"] * (ending is not None)
    return added, doubts


def _fired(
    catalog: Catalog, scratch: Scratch, trigger: _Trigger, kind: str, columns: list[str], held: list[Need]
) -> tuple[list[Need], Exception | str | None]:
    schema, names = scratch.name, [catalog.spell.name(column) for column in columns]
    copy, samples = f"{schema}.{trigger.bare_table}", f"{schema}.{schema}"
    new, old = (", ".join(f"{row}.{name}" for name in names) for row in ("sample", "present"))
    statement = {
        "insert": f"INSERT INTO {copy} SELECT * FROM {samples} LIMIT 1",
        "delete": f"DELETE FROM {copy}",
        "update": f"""UPDATE {copy} present SET ({", ".join(names)}) = (
            SELECT {new} FROM {samples} sample ORDER BY ROW({new})::text = ROW({old})::text LIMIT 1)""",
    }[kind]
    # Whatever its condition, some call may meet it.
    definition = re.sub(r" WHEN \(.*\) EXECUTE ", " EXECUTE ", trigger.definition, flags=re.DOTALL)
    definition = definition.replace(f" ON {trigger.table} ", f" ON {copy} ", 1).replace(" INSTEAD OF ", " BEFORE ", 1)

    def fire() -> None:
        catalog.connection.execute(f"{trials.BRIEFLY} SET CONSTRAINTS ALL IMMEDIATE")
        trials.checked(catalog.connection.pgconn.exec_(statement.encode()))

    try:
        with catalog.connection.transaction(force_rollback=True):
            catalog.connection.execute(
                f"""CREATE SCHEMA {schema}; CREATE TABLE {samples} AS SELECT * FROM {trigger.table} LIMIT 50;
                INSERT INTO {samples} SELECT WHERE NOT EXISTS (TABLE {samples});
                CREATE TABLE {copy} AS TABLE {samples} LIMIT 1; {definition};
                GRANT USAGE ON SCHEMA {schema} TO {schema}; GRANT ALL ON {samples}, {copy} TO {schema}""".encode()
            )
            return scratch.least_beyond(held, scratch.trial(fire, writes=True))
    except psycopg.DatabaseError as error:
        if catalog.connection.broken:
            raise
        return [], error.diag.message_primary or str(error)
