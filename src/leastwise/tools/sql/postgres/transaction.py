"""One call's transaction."""

from leastwise.core.outcomes import FAILED
from leastwise.tools.sql.engine import Job
from leastwise.tools.sql.failures import RolledBack, too_many_changes
from leastwise.tools.sql.postgres.link import Link, Step
from leastwise.tools.sql.postgres.statements import Query
from leastwise.tools.sql.rows import Rows

# Each lasts for the transaction only, so the connection's next borrower finds none.
_INTRODUCTION = b"""SELECT pg_catalog.set_config('leastwise.caller', $1, true),
    pg_catalog.set_config('leastwise.tenant', $2, true), pg_catalog.set_config('leastwise.role', $3, true),
    pg_catalog.set_config('application_name', $4, true), pg_catalog.set_config('statement_timeout', $5, true)"""

# A statement's own count leaves out what a CTE, a function, a trigger or a cascade changed.
_CHANGES_SO_FAR = b"""SELECT CASE WHEN pg_catalog.current_setting('track_counts')::boolean THEN coalesce(sum(
    pg_catalog.pg_stat_get_xact_tuples_inserted(oid) + pg_catalog.pg_stat_get_xact_tuples_updated(oid)
    + pg_catalog.pg_stat_get_xact_tuples_deleted(oid)), 0) END AS count
    FROM pg_catalog.pg_class WHERE relkind = 'r' AND oid >= 16384"""
_CHANGES_AT_THE_END = (
    b"""SELECT so_far.count, EXISTS (
        SELECT FROM pg_catalog.pg_locks JOIN pg_catalog.pg_class c ON c.oid = relation
        WHERE pid = pg_catalog.pg_backend_pid() AND mode = 'AccessExclusiveLock' AND relkind = 'r'
            AND relpersistence <> 't'
    ) AS may_have_truncated FROM (%b) so_far"""
    % _CHANGES_SO_FAR
)

_LONGEST_TIMEOUT = 2**31 - 1
_BEGIN_READING, _BEGIN_WRITING = Step(b"BEGIN READ ONLY"), Step(b"BEGIN READ WRITE")
_RUN_DEFERRED_TRIGGERS = Step(b"SET CONSTRAINTS ALL IMMEDIATE")
_COMMIT, _ROLLBACK = Step(b"COMMIT"), Step(b"ROLLBACK")


async def transact(link: Link, job: Job, query: Query) -> None:
    introduction = _introduction(job)
    statement = Step(query.text(job.rows.most), *query.values(job.request.arguments), job.rows)
    if job.sql.most_changed is None:
        # Rolled back, since a read-only transaction can still change a setting, or on release 15 store a large object.
        return await link.exchange(_BEGIN_READING, introduction, statement, _ROLLBACK)
    before, after = Rows(1), Rows(1)
    counted = (
        Step(_CHANGES_SO_FAR, rows=before),
        statement,
        _RUN_DEFERRED_TRIGGERS,
        Step(_CHANGES_AT_THE_END, rows=after),
    )
    try:
        await link.exchange(_BEGIN_WRITING, introduction, *counted)
    except ConnectionError as error:
        raise RolledBack("The database went away.", str(error), writes=True) from None
    if after.kept[0]["count"] is None or after.kept[0]["may_have_truncated"]:
        await link.exchange(_ROLLBACK)
        cause = "changed rows cannot be counted with `track_counts` off, or after a TRUNCATE or a change of schema"
        raise RolledBack(FAILED, cause, writes=True)
    # A foreign table shows only in the statement's own count.
    job.rows.changed = max(job.rows.changed, int(after.kept[0]["count"]) - int(before.kept[0]["count"]))
    if job.rows.changed > job.sql.most_changed:
        await link.exchange(_ROLLBACK)
        raise too_many_changes(job.rows.changed, job.sql.most_changed)
    return await link.exchange(_COMMIT)


def _introduction(job: Job) -> Step:
    caller, milliseconds = job.request.caller, min(max(1, round(job.seconds * 1000)), _LONGEST_TIMEOUT)
    texts = caller.id, caller.tenant or "", job.request.role, f"leastwise: {job.tool}", str(milliseconds)
    if "\0" in "".join(texts):  # libpq would cut the text short there, and make one caller another.
        raise RolledBack(FAILED, "the caller's id or tenant holds a NUL", writes=job.sql.writes)
    return Step(_INTRODUCTION, (), [text.encode(errors="surrogatepass") for text in texts])
