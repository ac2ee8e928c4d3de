"""`guard.audit`: read the record back, verify it and prune it."""

import heapq
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from time import sleep
from typing import Unpack

from leastwise.core.values import JsonObject
from leastwise.store import audit_rows, chain, pruning, verifying
from leastwise.store.audit_rows import Pair
from leastwise.store.database import Database, Position, Reading, StoreError
from leastwise.store.operations import Actor
from leastwise.store.selection import Filters, Selection, When, moment_of
from leastwise.store.verifying import Progress

_POLL_SECONDS = 0.25


class History:
    """The filters are `caller`, `tool`, `outcome`, `since` and `until`. A bad one raises ValueError at once."""

    def __init__(self, database: Database, policy_file: Path) -> None:
        self._database = database
        self._policy_file = policy_file

    def entries(self, last: int | None = None, **filters: Unpack[Filters]) -> Iterator[JsonObject]:
        """Each call with its outcome, and each thing that a person did, oldest first."""
        return self._entries(Selection(**filters), _checked(last))

    def calls(self, last: int | None = None, **filters: Unpack[Filters]) -> Iterator[JsonObject]:
        """Only the calls. One that is running, or whose process died, reads `unknown`."""
        return self._entries(Selection(**filters), _checked(last), event="call")

    def _entries(self, selection: Selection, last: int | None, event: str | None = None) -> Iterator[JsonObject]:
        if not self.is_blank():
            with self._database.snapshot() as view:
                yield from _selected(view, selection, last, event)

    def follow(self, last: int | None = None, **filters: Unpack[Filters]) -> Iterator[JsonObject]:
        """Those entries, then each new one, without end. A call that read `unknown` comes again when it has ended."""
        if filters.get("until") is not None:
            raise ValueError("Following has no end, so it takes no `until`.")
        return self._follow(Selection(**filters), _checked(last))

    def _follow(self, selection: Selection, last: int | None) -> Iterator[JsonObject]:
        while self.is_blank():
            last = None  # All that comes is new.
            sleep(_POLL_SECONDS)
        with self._database.snapshot() as view:
            # A place on each chain, not a time: rows are not committed in the order of their times.
            seen = chain.tips(view)
            yield from _selected(view, selection, last, None)
        while True:
            sleep(_POLL_SECONDS)
            if self._database.read(chain.tips) == seen:
                continue  # A snapshot costs a connection.
            with self._database.snapshot() as view:
                starts, tips = chain.starts(view), chain.tips(view)
                moved = [place for place in seen if place not in tips]
                for place in moved:
                    _require_held(view, starts.get(place.chain), place)
                new = (audit_rows.oldest_first(view, starts[place.chain], place.seq) for place in moved)
                yield from selection.among(heapq.merge(*new, key=_time_of))
            seen = tips

    def raw(self, *, since: When | None = None, until: When | None = None) -> Iterator[JsonObject]:
        """The rows as they were hashed, chain by chain. `until` ends where a prune before that time would."""
        return self._raw(Selection(since=since, until=until))

    def _raw(self, span: Selection) -> Iterator[JsonObject]:
        if self.is_blank():
            return
        with self._database.snapshot() as view:
            for start, tip in zip(chain.starts(view).values(), chain.tips(view), strict=True):
                _, after, previous = (
                    start if span.since is None else audit_rows.last_before(view, start, tip, span.since)
                )
                end = tip if span.until is None else audit_rows.last_before(view, start, tip, span.until)
                for page in audit_rows.pages(view, start.chain, after, end.seq):
                    for row in page:
                        if any(isinstance(value, bytes) for value in row):
                            raise row.damaged()
                        yield {key: it for key, it in row._asdict().items() if key != "place"} | {"previous": previous}
                        previous = row.hash

    def head(self) -> str:
        """The last row of each chain, to keep elsewhere. It verifies nothing."""
        self._require_record()
        with self._database.snapshot() as view:
            return chain.as_head(chain.tips(view))

    def verify(self, head: str | None = None, *, progress: Progress | None = None) -> verifying.Verification:
        """`head` is one that was kept elsewhere, which the record must still hold."""
        kept = None if head is None else chain.parse_head(head)
        self._require_record()
        with self._database.snapshot() as view:
            return verifying.verify(view, kept, progress)

    def prune(
        self,
        before: When,
        *,
        by: Actor = "host",
        head: str | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> pruning.Pruned:
        """Delete older rows, and what else ended before then. Raises StoreError if the record does not verify."""
        moment, kept = moment_of(before), None if head is None else chain.parse_head(head)
        self._require_record()
        return pruning.prune(self._database, self._policy_file, moment, by, kept, dry_run, progress)

    def is_blank(self) -> bool:
        """Whether the store has yet to be set up, which its first write does."""
        return self._database.is_blank()

    def _require_record(self) -> None:
        if self.is_blank():
            raise StoreError(f"there is no audit record at {self._database.name}")


def _checked(last: int | None) -> int | None:
    if last is not None and (type(last) is not int or last < 0):
        raise ValueError("`last` takes a whole number, zero or more.")
    return last and min(last, sys.maxsize)


def _selected(view: Reading, selection: Selection, last: int | None, event: str | None) -> Iterator[JsonObject]:
    read = audit_rows.oldest_first if last is None else audit_rows.newest_first
    chains = []
    for start, tip in zip(chain.starts(view).values(), chain.tips(view), strict=True):
        after = start if selection.since is None else audit_rows.last_before(view, start, tip, selection.since)
        chains.append(read(view, start, after.seq))
    found = selection.among(heapq.merge(*chains, key=_time_of, reverse=last is not None))
    found = (entry for entry in found if event in (None, entry["event"]))
    return found if last is None else reversed(list(islice(found, last)))


def _time_of(pair: Pair) -> tuple[int, int]:
    return pair[0].at, pair[0].chain


def _require_held(view: Reading, start: Position | None, seen: Position) -> None:
    """Going on in silence would pass over rows that were never shown."""
    row = audit_rows.row_at(view, seen.chain, seen.seq)
    if start != seen and (start is None or start.seq > seen.seq or row is None or row.position != seen):
        raise StoreError(f"row {seen.chain}:{seen.seq} was pruned, cut or replaced while the record was being followed")
