"""Try statements as the current role, without running them."""

import json
from collections.abc import Iterable
from itertools import batched, count

from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from leastwise.tools.sql import probes
from leastwise.tools.sql.postgres.catalog import Catalog
from leastwise.tools.sql.postgres.link import Refused
from leastwise.tools.sql.postgres.statements import Query

DENIED = "42501"

# A view that cannot be written to, or a column that is computed, fails before anyone's privileges are looked at.
_OUTCOMES = {DENIED: probes.REFUSED, "P0001": probes.ALLOWED} | dict.fromkeys(
    ("55000", "0A000", "42809"), probes.IMPOSSIBLE
)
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
            # Planning runs functions that claim to be immutable, and one may not be.
            catalog.connection.execute("SET TRANSACTION READ ONLY")
            catalog.row("SELECT set_config('leastwise.probes', %s, true) IS NULL", json.dumps(batch))
            catalog.connection.execute(_PROBING)
            [states] = catalog.row("SELECT current_setting('leastwise.probes')::json")
        for statement, state in zip(batch, states, strict=True):
            outcomes.setdefault(_OUTCOMES.get(state, f"it failed with SQLSTATE {state}"), []).append(statement)
    return outcomes


def prepare(catalog: Catalog, query: Query, *, most_rows: int = 1) -> bytes:
    """Raises Refused. By the protocol's own message, which takes one statement whatever the text holds."""
    name = b"trial_%d" % next(_numbers)
    checked(catalog.connection.pgconn.prepare(name, query.text(most_rows), query.types))
    return name


def explain(catalog: Catalog, name: bytes, query: Query) -> str:
    """Raises Refused. Call it in a transaction. A generic plan keeps the parts that a NULL would fold away."""
    catalog.connection.execute("SET LOCAL plan_cache_mode = force_generic_plan")
    nulls = b"(%s)" % b", ".join([b"NULL"] * len(query.places)) if query.places else b""
    result = checked(catalog.connection.pgconn.exec_(b"EXPLAIN (VERBOSE) EXECUTE %s%s" % (name, nulls)))
    return "\n".join((result.get_value(row, 0) or b"").decode() for row in range(result.ntuples))


def checked(result: PGresult) -> PGresult:
    if result.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
        raise Refused(result)
    return result
