"""Statements that a login must be refused. They are only ever explained, so that none changes anything.

Each needs the one privilege that it tests. With a WHERE clause, a write would be refused for want of SELECT.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from leastwise.policy.declared.needs import EVERY_COLUMN, Need
from leastwise.tools.sql.review import Finding

REFUSED, ALLOWED, IMPOSSIBLE = "refused", "allowed", "impossible for anyone"
UNPLANNABLE = "failed before privileges were checked, so left to the read-back"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def forbidden(
    needs: Collection[Need], spelled: str, columns: Sequence[str], *, is_sqlite: bool = False
) -> Iterator[str]:
    """`needs` are those on this table."""

    def beyond(kind: str) -> list[str]:
        needed = {need.column for need in needs if need.kind == kind}
        return [] if EVERY_COLUMN in needed else [quoted(column) for column in columns if column not in needed]

    kinds = {need.kind for need in needs}
    blank = "NULL" if is_sqlite else "DEFAULT"
    # With no column named, a privilege on any one would do, so one probe answers for them all. SQLite, though,
    # would then look through a view without asking about it.
    if "select" in kinds or is_sqlite:
        yield from (f"SELECT {column} FROM {spelled}" for column in beyond("select"))
    else:
        yield f"SELECT 1 FROM {spelled}"
    if "insert" in kinds:
        yield from (f"INSERT INTO {spelled} ({column}) VALUES ({blank})" for column in beyond("insert"))
    else:
        yield f"INSERT INTO {spelled} DEFAULT VALUES"
    yield from (f"UPDATE {spelled} SET {column} = {blank}" for column in beyond("update"))
    if "delete" not in kinds:
        yield f"DELETE FROM {spelled}"


def by_table(needs: Collection[Need]) -> dict[str, list[Need]]:
    tables: dict[str, list[Need]] = {}
    for need in needs:
        tables.setdefault(need.name, []).append(need)
    return tables


def findings_in(outcomes: Mapping[str, list[str]]) -> Iterator[Finding]:
    for outcome, statements in outcomes.items():
        more = f" and {len(statements) - 1:,} more" * (len(statements) > 1)
        if outcome == ALLOWED:
            yield Finding("excess", f"the login was allowed the probe `{statements[0]}`{more}")
        elif outcome not in (REFUSED, IMPOSSIBLE, UNPLANNABLE):
            yield Finding("fault", f"the probe `{statements[0]}`{more} proved nothing: {outcome}")
