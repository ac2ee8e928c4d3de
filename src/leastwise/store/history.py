"""Read the audit record back."""

import json
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby

from leastwise.core.values import JsonObject
from leastwise.store import chain
from leastwise.store.database import Database, StoreError

# An outcome is sorted to stand right after its call, so that the two can be joined while streaming.
_CALLS_WITH_OUTCOMES = """
    SELECT row.chain, call.seq, call.at, row.entry FROM audit AS row
    JOIN audit AS call ON call.chain = row.chain AND call.place = coalesce(row.answers, row.seq)
    WHERE call.at >= ? ORDER BY call.at, call.chain, call.seq, row.seq
"""
_TIME_OF_EARLIER_CALL = "SELECT at FROM audit WHERE answers IS NULL ORDER BY at DESC LIMIT 1 OFFSET ?"

_UNTIL_ANSWERED = {"status": "unknown", "code": None, "cause": None}


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def calls(self, last: int | None = None) -> Iterator[JsonObject]:
        """Each call with its outcome, oldest first. A call that is running, or whose process died, reads `unknown`."""
        with self._database.snapshot() as connection:
            since = last and connection.execute(_TIME_OF_EARLIER_CALL, (last - 1,)).fetchone()
            rows = connection.execute(_CALLS_WITH_OUTCOMES, since or (0,))
            calls = (_joined(call, [row[3] for row in group]) for call, group in groupby(rows, lambda r: r[:3]))
            yield from calls if last is None else deque(calls, last)

    def verify(self, kept_head: str | None = None) -> chain.Verification:
        positions = [] if kept_head is None else chain.parse_head(kept_head)
        with self._database.snapshot() as connection:
            return chain.verify(connection, positions)


def _joined(call: tuple[int, int, int], entries: list[str]) -> JsonObject:
    chain_id, seq, at = call
    try:
        when = datetime.fromtimestamp(at / 1e6, UTC).isoformat(timespec="milliseconds")
        fields = {key: value for entry in entries for key, value in json.loads(entry).items()}
        fields["event"] = json.loads(entries[0]).get("event")
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise StoreError(f"row {chain_id}:{seq} is damaged: run `leastwise audit verify`") from None
    unset = {key: value for key, value in _UNTIL_ANSWERED.items() if key not in fields}
    return {"id": f"{chain_id}:{seq}", "time": when, **fields, **unset}
