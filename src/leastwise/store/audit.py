"""Write calls to the audit record, and read them back."""

import hashlib
import json
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from typing import cast

from leastwise.core.values import JsonObject, printable
from leastwise.core.world import RAN_WELL, Entry
from leastwise.store import chain
from leastwise.store.database import Database, Position, StoreError

logger = logging.getLogger("leastwise")

ENTRY_BYTES = 64 * 1024
_START_KEPT = 200

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

_RAN_WELL = _encode(RAN_WELL)

# An outcome is sorted to stand right after its call, so that the two can be joined while streaming.
_CALLS_WITH_OUTCOMES = """
    SELECT row.chain, call.seq, call.at, row.entry FROM audit AS row
    JOIN audit AS call ON call.chain = row.chain AND call.place = coalesce(row.answers, row.seq)
    WHERE call.at >= ? ORDER BY call.at, call.chain, call.seq, row.seq
"""
_TIME_OF_EARLIER_CALL = "SELECT at FROM audit WHERE answers IS NULL ORDER BY at DESC LIMIT 1 OFFSET ?"

_UNTIL_ANSWERED = {"status": "unknown", "code": None, "cause": None}


class Audit:
    """The port that the call sequence writes entries to."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def run(self, entry: Entry) -> Position:
        text, answers = _bounded(entry.body), cast("Position | None", entry.answers)
        if entry.durable or (written := self._database.append_alone(text, answers)) is None:
            with _reported():
                written = self._database.write(lambda db: chain.append(db, text, answers), durable=entry.durable)
        if "cause" in entry.body:
            _log(entry.body)
        return written

    async def arun(self, entry: Entry) -> Position:
        text, answers = _bounded(entry.body), cast("Position | None", entry.answers)
        if entry.durable or (written := self._database.append_alone(text, answers)) is None:
            with _reported():
                written = await self._database.awrite(lambda db: chain.append(db, text, answers), durable=entry.durable)
        if "cause" in entry.body:
            _log(entry.body)
        return written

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


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        logger.error("The audit record could not be written: %s", error)
        raise


def _joined(call: tuple[int, int, int], entries: list[str]) -> JsonObject:
    chain_id, seq, at = call
    try:
        when = datetime.fromtimestamp(at / 1e6, UTC).isoformat(timespec="milliseconds")
        fields = {key: value for entry in entries for key, value in json.loads(entry).items() if key != "event"}
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise StoreError(f"row {chain_id}:{seq} is damaged: run `leastwise audit verify`") from None
    unset = {key: value for key, value in _UNTIL_ANSWERED.items() if key not in fields}
    return {"id": f"{chain_id}:{seq}", "time": when, **fields, **unset}


def _bounded(body: JsonObject) -> str:
    """The entry as JSON. Arguments too large to keep stand as a digest, which still identifies them."""
    if body is RAN_WELL:
        return _RAN_WELL
    text = _encode(body)
    if len(text) > ENTRY_BYTES and "arguments" in body:
        arguments = body["arguments"]
        text = _encode(body | {"arguments": {name: _digested(value) for name, value in arguments.items()}})
        if len(text) > ENTRY_BYTES:
            text = _encode(body | {"arguments": {"*": _digested(arguments)}})
    return text


def _digested(value: object) -> object:
    text = _encode(value)
    if len(text) <= ENTRY_BYTES // 16:
        return value
    return {"start": text[:_START_KEPT], "bytes": len(text), "sha256": hashlib.sha256(text.encode()).hexdigest()}


def _log(body: JsonObject) -> None:
    """A refusal is the guard at work. A failure is something for the operator to mend."""
    is_failure = body["code"] in ("check_failed", "tool_failed", "tool_changed", "outcome_unknown")
    level = logging.WARNING if is_failure else logging.INFO
    if logger.isEnabledFor(level):
        line = f" (policy line {body['line']})" if body.get("line") else ""
        logger.log(level, "%s", printable(f"{body['tool']}: {body['code']}: {body['cause']}{line}"))
