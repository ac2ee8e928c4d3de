"""The audit record's hash chains: how a row is added, and how the whole is verified.

Each row's hash covers the row and the hash before it. A store may hold several chains, so that writers need
not queue behind one row. The head names the last row of each.
"""

import hashlib
import re
from dataclasses import dataclass

from leastwise.store.database import Position, Reading, Transaction, now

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
    return Position(*row) if (row := last.fetchone()) else _starts(database)[chain]


def _starts(database: Reading) -> dict[int, Position]:
    return {row[0]: Position(*row) for row in database.execute("SELECT chain, start_seq, start_hash FROM chains")}


def parse_head(head: str) -> list[Position]:
    parts = [_POSITION.fullmatch(part) for part in head.strip().split(",")]
    if not all(parts):
        raise ValueError("That is not a head. Give it as `leastwise audit verify` printed it: CHAIN:ROW:HASH.")
    return [Position(int(part[1]), int(part[2]), part[3]) for part in parts if part]


@dataclass(frozen=True)
class Verification:
    rows: int
    pruned: int
    head: str | None
    problem: str | None


def verify(database: Reading, kept_head: list[Position]) -> Verification:
    """Follow every chain from its start. A head kept elsewhere also shows a cut, or a chain written anew."""
    tips = _starts(database)
    pruned, rows = sum(start.seq for start in tips.values()), 0
    awaited = set(kept_head) - set(tips.values())
    query = "SELECT chain, place, seq, at, answers, entry, hash FROM audit ORDER BY place, chain"
    for chain, place, seq, at, answers, entry, stored in database.execute(query):
        tip = tips.get(chain)
        if tip is None:
            return Verification(rows, pruned, None, f"row {chain}:{seq} is on no known chain")
        if seq != tip.seq + 1:
            return Verification(rows, pruned, None, f"row {chain}:{tip.seq + 1} is missing")
        if stored != row_hash(tip.hash, chain, seq, at, answers, entry) or answers == 0 or place != seq:
            return Verification(rows, pruned, None, f"row {chain}:{seq} was changed")
        tips[chain] = Position(chain, seq, stored)
        awaited.discard(tips[chain])
        rows += 1
    for chain, seq, _ in sorted(awaited):
        return Verification(rows, pruned, None, f"row {chain}:{seq} of the given head is gone, or was written anew")
    head = ",".join(f"{chain}:{seq}:{digest}" for chain, seq, digest in sorted(tips.values()))
    return Verification(rows, pruned, head, None)
