"""Suspensions and grants as rows. Whatever adds or ends one calls `count_change`."""

import json
from dataclasses import asdict
from typing import Any

from leastwise.core.standing import Grant, Suspension, Target
from leastwise.core.times import as_datetime, as_moment
from leastwise.store.approval_rows import person
from leastwise.store.database import Reading

_GRANTS_IN_FORCE = "SELECT id, ends, uses_left, body FROM grants WHERE ends > ? AND coalesce(uses_left, 1) > 0"


def version(database: Reading) -> int:
    return int(database.execute("SELECT version FROM leastwise").fetchone()[0])


def count_change(database: Reading) -> None:
    database.execute("UPDATE leastwise SET version = version + 1")


def suspensions(database: Reading) -> dict[Target, Suspension]:
    rows = database.execute("SELECT kind, name, reason, made_by, since FROM suspensions ORDER BY since, kind, name")
    return {Target(kind, name): Suspension(kind, name, why, by, as_datetime(at)) for kind, name, why, by, at in rows}


def add_suspension(database: Reading, it: Suspension) -> None:
    row = (it.kind, it.name, it.reason, it.by, as_moment(it.since))
    database.execute("INSERT INTO suspensions VALUES (?, ?, ?, ?, ?)", row)


def remove_suspension(database: Reading, target: Target) -> None:
    database.execute("DELETE FROM suspensions WHERE kind = ? AND name = ?", target)


def grants(database: Reading, now: int, *, of: str | None = None, with_id: str | None = None) -> list[Grant]:
    """Those in force."""
    narrowed = {column: value for column, value in (("person", of), ("id", with_id)) if value is not None}
    query = _GRANTS_IN_FORCE + "".join(f" AND {column} = ?" for column in narrowed)
    return [_grant(row) for row in database.execute(f"{query} ORDER BY ends, id", (now, *narrowed.values()))]


def add_grant(database: Reading, grant: Grant) -> None:
    whose, since = person(grant.tenant, grant.caller), as_moment(grant.since)
    body = {key: value for key, value in asdict(grant).items() if key not in ("id", "ends_at", "uses_left")}
    row = (grant.id, whose, as_moment(grant.ends_at), grant.uses_left, json.dumps(body | {"since": since}))
    database.execute("DELETE FROM grants WHERE person = ? AND ends <= ?", (whose, since))
    database.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?)", row)


def use_grant(database: Reading, grant: str) -> bool:
    """Whether that was its last use."""
    database.execute("UPDATE grants SET uses_left = uses_left - 1 WHERE id = ? AND uses_left > 0", (grant,))
    return database.execute("SELECT 1 FROM grants WHERE id = ? AND uses_left = 0", (grant,)).fetchone() is not None


def remove_grant(database: Reading, grant: str) -> None:
    database.execute("DELETE FROM grants WHERE id = ?", (grant,))


def _grant(row: Any) -> Grant:
    grant_id, ends, uses_left, text = row
    body = json.loads(text)
    body |= {"roles": tuple(body["roles"]), "tools": tuple(body["tools"]), "since": as_datetime(body["since"])}
    return Grant(grant_id, ends_at=as_datetime(ends), uses_left=uses_left, **body)
