"""The audit record's rows, a page at a time, so that no reader's memory grows with the record."""

import json
from collections.abc import Iterator
from itertools import chain as concatenated
from itertools import pairwise
from typing import NamedTuple

from leastwise.core.times import as_datetime
from leastwise.core.values import JsonObject
from leastwise.store.database import Position, Reading, StoreError

PAGE = 500

_END = 2**63 - 1
_ROWS = "SELECT chain, place, seq, at, answers, entry, hash FROM audit WHERE chain = ? AND place > ? AND place <= ?"
_LATE_OUTCOMES = "SELECT answers, place FROM audit WHERE chain = ? AND place > ? AND seq - answers > ?"


class Row(NamedTuple):
    chain: int
    place: int
    seq: int
    at: int
    answers: int | None
    entry: str
    hash: str

    @property
    def position(self) -> Position:
        return Position(self.chain, self.seq, self.hash)

    def damaged(self) -> StoreError:
        return StoreError(f"row {self.chain}:{self.seq} is damaged: run `leastwise audit verify`")


type Pair = tuple[Row, Row | None]
"""A row, and the outcome that answers it. An outcome whose call was pruned stands first, alone."""


def pages(database: Reading, chain: int, after: int, through: int = _END) -> Iterator[list[Row]]:
    while page := _page(database, "ASC", chain, after, through):
        yield page
        after = page[-1].place


def _page(database: Reading, order: str, chain: int, after: int, through: int) -> list[Row]:
    return list(
        map(Row._make, database.execute(f"{_ROWS} ORDER BY place {order} LIMIT {PAGE}", (chain, after, through)))
    )


def row_at(database: Reading, chain: int, place: int) -> Row | None:
    return next(iter(_page(database, "ASC", chain, place - 1, place)), None)


def last_before(database: Reading, start: Position, tip: Position, moment: int) -> Position:
    """Where the chain stood until it first reached this moment. Clocks can be set back, so bisecting would be wrong."""
    query = "SELECT place FROM audit WHERE chain = ? AND place > ? AND at >= ? ORDER BY place LIMIT 1"
    if (first := database.execute(query, (start.chain, start.seq, moment)).fetchone()) is None:
        return tip
    earlier = _page(database, "DESC", start.chain, start.seq, first[0] - 1)
    return earlier[0].position if earlier else start


def oldest_first(database: Reading, start: Position, after: int) -> Iterator[Pair]:
    """The rows past `after`. An earlier call comes again if its outcome is among them."""
    chain = start.chain
    # An outcome is nearly always within a page of its call. Waiting for the rest could mean holding every row.
    late = dict(iter(database.execute(_LATE_OUTCOMES, (chain, after, PAGE))))
    for page, following in pairwise(concatenated(pages(database, chain, after), [[]])):
        outcomes = {row.answers: row for row in page + following}
        for row in page:
            if row.answers is None:
                yield row, row_at(database, chain, late[row.seq]) if row.seq in late else outcomes.get(row.seq)
            elif _call_of(row) <= after:
                call = row_at(database, chain, row.answers) if row.answers > start.seq else None
                yield (call, row) if call else (row, None)


def newest_first(database: Reading, start: Position, after: int) -> Iterator[Pair]:
    outcomes: dict[int, Row] = {}
    through = _END
    while page := _page(database, "DESC", start.chain, after, through):
        for row in page:
            if row.answers is None or _call_of(row) <= start.seq:
                yield row, outcomes.pop(row.seq, None)
            else:
                outcomes[row.answers] = row
        through = page[-1].place - 1


def _call_of(outcome: Row) -> int:
    if not isinstance(outcome.answers, int):
        raise outcome.damaged()
    return outcome.answers


def as_entry(row: Row, outcome: Row | None = None) -> JsonObject:
    """Every entry has `status`, `code` and `cause`, which are None where they do not apply."""
    try:
        known = {"id": f"{row.chain}:{row.seq}", "time": as_datetime(row.at).isoformat(timespec="milliseconds")}
        body = json.loads(row.entry)
        entry: JsonObject = known | body | (json.loads(outcome.entry) if outcome else {})
        entry |= known | {"event": body.get("event")}
    except ValueError, TypeError, OverflowError:
        raise row.damaged() from None
    if row.answers is not None:
        entry["call"] = f"{row.chain}:{row.answers}"
    entry.setdefault("status", "unknown" if entry["event"] == "call" else None)
    entry.setdefault("code", None)
    entry.setdefault("cause", None)
    return entry
