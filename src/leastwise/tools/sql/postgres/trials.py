"""Try statements as the current role, without running them."""

import json
from collections.abc import Iterable, Sequence
from itertools import batched, count

from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from leastwise.tools.sql import probes
from leastwise.tools.sql.postgres.catalog import Catalog
from leastwise.tools.sql.postgres.link import Refused
from leastwise.tools.sql.postgres.statements import Query

DENIED = "42501"

BRIEFLY = "SET LOCAL statement_timeout = '2s';"
# Planning reads what a row policy reads. This passes for an integer, a uuid or text.
SAMPLE_CALLER = "".join(f"SET LOCAL leastwise.{name} = '{1:032}';" for name in ("caller", "tenant", "role"))
# Planning runs functions that claim to be immutable, and one may not be.
HARMLESSLY = f"SET TRANSACTION READ ONLY; {SAMPLE_CALLER}"

_LOCKED = "55P03"
_FIRST_USER_ID = 16384
# A view that cannot be written to fails before anyone's privileges are looked at.
_IMPOSSIBLE = ("55000", "0A000", "42809")
_OUTCOMES = {DENIED: probes.REFUSED, "P0001": probes.ALLOWED, _LOCKED: "its table stayed locked"}
_OUTCOMES |= dict.fromkeys(_IMPOSSIBLE, probes.IMPOSSIBLE)
_PROBES_AT_A_TIME = 1_000
# In a block, so that thousands of refusals take one round trip and leave no errors in the server's log.
_PROBING = """DO $$
DECLARE statement text; states text[] := '{}';
BEGIN
    FOR statement IN SELECT json_array_elements_text(current_setting('leastwise.probes')::json) LOOP
        BEGIN
            EXECUTE 'EXPLAIN ' || statement;
            RAISE 'allowed';
        EXCEPTION WHEN OTHERS THEN
            states := states || SQLSTATE;
        END;
    END LOOP;
    PERFORM set_config('leastwise.probes', to_json(states)::text, true);
END $$"""

_numbers = count()


def probe(catalog: Catalog, statements: Iterable[str]) -> dict[str, list[str]]:
    outcomes: dict[str, list[str]] = {}
    for batch in batched(statements, _PROBES_AT_A_TIME, strict=False):
        with catalog.connection.transaction(force_rollback=True):
            catalog.connection.execute(HARMLESSLY)
            catalog.row("SELECT set_config('leastwise.probes', %s, true) IS NULL", json.dumps(batch))
            catalog.connection.execute(_PROBING)
            [states] = catalog.row("SELECT current_setting('leastwise.probes')::json")
        for statement, state in zip(batch, states, strict=True):
            outcomes.setdefault(_OUTCOMES.get(state, probes.UNPLANNABLE), []).append(statement)
    return outcomes


def prepare(catalog: Catalog, query: Query) -> tuple[bytes, list[int]]:
    """Its name, and the types of its parameters. Raises Refused."""
    name, type_ids = _prepared(catalog, query, query.types)
    if any(type_id >= _FIRST_USER_ID for type_id in type_ids):
        # A domain may refuse the NULL that stands in for a value, so it gives way to the type that it is made from.
        bases = dict(
            catalog.rows("SELECT oid::bigint, typbasetype::bigint FROM pg_catalog.pg_type WHERE typtype = 'd'")
        )
        while not bases.keys().isdisjoint(type_ids):
            type_ids = [bases.get(type_id, type_id) for type_id in type_ids]
        return _prepared(catalog, query, type_ids)
    return name, type_ids


def _prepared(catalog: Catalog, query: Query, type_ids: Sequence[int]) -> tuple[bytes, list[int]]:
    """By the protocol's own message, which takes one statement whatever the text holds."""
    wire, name = catalog.connection.pgconn, b"trial_%d" % next(_numbers)
    checked(wire.prepare(name, query.text(1), type_ids))
    described = checked(wire.describe_prepared(name))
    return name, [described.param_type(at) for at in range(described.nparams)]


def explain(catalog: Catalog, query: Query) -> str:
    """Raises Refused. Call it in a transaction. A generic plan keeps the parts that a NULL would fold away."""
    catalog.connection.execute("SET LOCAL plan_cache_mode = force_generic_plan")
    name, type_ids = prepare(catalog, query)
    nulls = b"(%s)" % b", ".join([b"NULL"] * len(type_ids)) if type_ids else b""
    result = checked(catalog.connection.pgconn.exec_(b"EXPLAIN (VERBOSE) EXECUTE %s%s" % (name, nulls)))
    return "\n".join((result.get_value(row, 0) or b"").decode() for row in range(result.ntuples))


def checked(result: PGresult) -> PGresult:
    if result.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
        raise Refused(result)
    return result
