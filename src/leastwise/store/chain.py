"""The audit record's hash chains: how a row is added, and where each chain starts and ends.

Each row's hash covers the row and the hash before it. A store may hold several chains, so that writers need
not queue behind one row. The head names the last row of each.
"""

import hashlib
import re
from collections.abc import Iterable

from leastwise.store.database import Position, Reading, StoreError, Transaction, now
from leastwise.store.schema import GENESIS

_POSITION = re.compile(r"([0-9]{1,9}):([0-9]{1,18}):([0-9a-f]{64})")


def row_hash(previous: str, chain: int, seq: int, at: int, answers: int | None, entry: str) -> str:
    return hashlib.sha256(f"{previous} {chain} {seq} {at} {answers or 0} {entry}".encode()).hexdigest()


def append(transaction: Transaction, entry: str, answers: Position | None = None) -> Position:
    """An outcome goes on the chain of the call that it answers."""
    chain = transaction.claim_chain(answers.chain if answers else None)
    return append_after(transaction, tip_of(transaction, chain), entry, answers)


def append_after(database: Reading, tip: Position, entry: str, answers: Position | None) -> Position:
    chain, seq, at, call = tip.chain, tip.seq + 1, now(), answers.seq if answers else None
    digest = row_hash(tip.hash, chain, seq, at, call, entry)
    database.execute(
        "INSERT INTO audit (chain, seq, at, answers, entry, hash) VALUES (?, ?, ?, ?, ?, ?)",
        (chain, seq, at, call, entry, digest),
    )
    return Position(chain, seq, digest)


def tip_of(database: Reading, chain: int) -> Position:
    last = database.execute("SELECT chain, seq, hash FROM audit WHERE chain = ? ORDER BY place DESC LIMIT 1", (chain,))
    return Position(*row) if (row := last.fetchone()) else starts(database)[chain]


def starts(database: Reading) -> dict[int, Position]:
    """The row that each chain's first one follows."""
    rows = database.execute("SELECT chain, start_seq, start_hash FROM chains ORDER BY chain")
    return {row[0]: _sound(Position(*row)) for row in rows}


def tips(database: Reading) -> list[Position]:
    return [_sound(tip_of(database, chain)) for chain in starts(database)]


def _sound(position: Position) -> Position:
    if type(position.seq) is not int or type(position.hash) is not str:
        raise StoreError(f"chain {position.chain} of the audit record is damaged at one of its ends")
    return position


def is_used(position: Position) -> bool:
    return (position.seq, position.hash) != (0, GENESIS)


def as_head(positions: Iterable[Position]) -> str:
    """Unused chains are left out. An empty record still has a head, so that an empty text never passes for one."""
    used = sorted(filter(is_used, positions)) or [Position(0, 0, GENESIS)]
    return ",".join(f"{chain}:{seq}:{digest}" for chain, seq, digest in used)


def parse_head(head: str) -> list[Position]:
    parts = [_POSITION.fullmatch(part) for part in head.strip().split(",")]
    if not all(parts):
        raise ValueError("That is not a head. Give it as `leastwise audit head` printed it: CHAIN:ROW:HASH.")
    return [Position(int(part[1]), int(part[2]), part[3]) for part in parts if part]
