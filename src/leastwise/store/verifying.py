"""Follow every chain from its start, and account for each start that has moved."""

from collections.abc import Callable
from dataclasses import dataclass

from leastwise.core.values import JsonObject
from leastwise.store import chain
from leastwise.store.audit_rows import Row, as_entry, pages
from leastwise.store.database import Position, Reading, StoreError

type Progress = Callable[[int, int], object]
"""Told now and then how many rows are done, and of how many."""

# Every entry starts with its event, so nothing that a model sends can look like this.
_PRUNE = '{"event":"pruned",'
_STRAY = "SELECT chain, seq FROM audit WHERE place < 1 OR chain NOT IN (SELECT chain FROM chains) LIMIT 1"


@dataclass(frozen=True)
class Verification:
    rows: int = 0
    pruned: int = 0
    head: str | None = None
    problem: str | None = None
    last_prune: JsonObject | None = None
    """The entry that accounts for the pruned rows."""
    pruned_since_head: bool = False
    undeleted: int = 0
    """Pruned rows that are still in the table, because that prune is under way or was interrupted."""

    @property
    def ok(self) -> bool:
        return self.problem is None

    def __bool__(self) -> bool:
        raise TypeError("a Verification is neither true nor false: test `verification.ok`")


class _Broken(Exception):
    pass


def verify(database: Reading, kept_head: list[Position] | None, progress: Progress | None = None) -> Verification:
    """A head kept elsewhere also shows a cut, or a chain written anew."""
    walk = _Walk(database, kept_head, progress)
    try:
        return walk.run()
    except _Broken as broken:
        return Verification(walk.rows, walk.pruned, None, str(broken))


class _Walk:
    def __init__(self, database: Reading, kept_head: list[Position] | None, progress: Progress | None) -> None:
        self._database, self._kept_head, self._progress = database, kept_head, progress
        self._starts = chain.starts(database)
        self._starts_as_named = chain.as_head(self._starts.values())
        self._awaited = set(filter(chain.is_used, kept_head or ())) - set(self._starts.values())
        self._total = sum(tip.seq - self._starts[tip.chain].seq for tip in chain.tips(database)) if progress else 0
        self._prune: Row | None = None
        self.rows, self.pruned = 0, sum(start.seq for start in self._starts.values())

    def run(self) -> Verification:
        if stray := self._database.execute(_STRAY).fetchone():
            raise _Broken(f"row {stray[0]}:{stray[1]} is on no known chain")
        head = chain.as_head([self._follow(start) for start in self._starts.values()])
        if self._prune is None:
            for start in filter(chain.is_used, self._starts.values()):
                raise _Broken(
                    f"the rows before {start.chain}:{start.seq + 1} are gone, and no prune is on record for it"
                )
        self._require_kept_head()
        if self._prune is None:
            return Verification(self.rows, self.pruned, head)
        is_known = any(
            kept.chain == self._prune.chain and kept.seq >= self._prune.seq for kept in self._kept_head or ()
        )
        is_new = self._kept_head is not None and not is_known
        return Verification(self.rows, self.pruned, head, None, as_entry(self._prune), is_new, self._undeleted())

    def _follow(self, start: Position) -> Position:
        number, last, previous = start
        awaited = {kept.seq for kept in self._awaited if kept.chain == number}
        for page in pages(self._database, number, last):
            for row in page:
                _, place, seq, at, answers, entry, stored = row
                if seq != last + 1:
                    raise _Broken(f"row {number}:{last + 1} is missing")
                is_sound = answers != 0 and place == seq and type(entry) is str and type(at) is int
                if not is_sound or stored != chain.row_hash(previous, number, seq, at, answers, entry):
                    raise _Broken(f"row {number}:{seq} was changed")
                if seq in awaited:
                    self._awaited.discard(row.position)
                if entry.startswith(_PRUNE):
                    self._consider(row)
                last, previous = seq, stored
                self.rows += 1
            if self._progress:
                self._progress(self.rows, self._total)
        return Position(number, last, previous)

    def _consider(self, prune: Row) -> None:
        """Keep the first that names today's starts. A later one pruned nothing, and must not take the credit."""
        try:
            named = as_entry(prune).get("starts")
        except StoreError as error:
            raise _Broken(f"row {prune.chain}:{prune.seq} is not a prune that can be read") from error
        if self.pruned and named == self._starts_as_named and (self._prune is None or prune.at < self._prune.at):
            self._prune = prune

    def _require_kept_head(self) -> None:
        def is_pruned(kept: Position) -> bool:
            return kept.chain in self._starts and kept.seq < self._starts[kept.chain].seq

        for kept in sorted(self._awaited, key=lambda kept: (is_pruned(kept), kept)):
            row = f"row {kept.chain}:{kept.seq} of the given head"
            if self._prune is None or not is_pruned(kept):
                raise _Broken(f"{row} is gone, or was written anew")
            prune = as_entry(self._prune)
            raise _Broken(
                f"{row} has been pruned (last by {prune.get('by')}, at {prune['time']}). What remains is whole,"
                " but nothing shows that it follows from that head: use a later head, or find its hash in an archive"
            )

    def _undeleted(self) -> int:
        query = "SELECT count(*) FROM audit WHERE chain = ? AND place <= ?"
        return sum(self._database.execute(query, start[:2]).fetchone()[0] for start in self._starts.values())
