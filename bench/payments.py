"""A store with a long past. A million real calls would take minutes, so one real call's rows are repeated."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from bench.policy_file import write_policy
from leastwise import Caller, Guard, Session, Tool
from leastwise.store.chain import row_hash

AMOUNT = Decimal("0.07")
PAYMENT = {"amount": float(AMOUNT)}
LIMIT = 1_000_000
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}


def make_guard(folder: Path, effect: str, run: Any = lambda _: "paid") -> Guard:
    pay = {"effect": effect, "budget": [{"sum": "amount", "max": LIMIT, "per": "24h"}]}
    policy = write_policy(folder, tools={"pay": pay}, roles={"user": {"tools": ["pay"]}})
    return Guard(policy, tools=[Tool("pay", input_schema=SCHEMA, run=run)])


def session_of(guard: Guard, caller: str = "c1") -> Session:
    return guard.session(Caller(caller, roles=["user"]))


def fill(folder: Path, calls: int) -> None:
    """As this many payments by `c1` would leave it: their spend, and two audit rows each."""
    with make_guard(folder, "write") as guard:
        session_of(guard).call("pay", PAYMENT)
    with closing(sqlite3.connect(folder / ".leastwise" / "state.db")) as store, store:
        store.execute("PRAGMA synchronous = OFF")
        for meter, at, until in store.execute("SELECT meter, at, needed_until FROM spend").fetchall():
            spend = ((meter, at + n, str(AMOUNT * n), str(AMOUNT * (n + 1)), until + n) for n in range(1, calls))
            store.executemany("INSERT INTO spend VALUES (?, ?, ?, ?, ?)", spend)
        call, outcome = store.execute("SELECT at, entry, hash FROM audit ORDER BY seq")
        rows = _repeated(call[1], outcome[1], outcome[0], outcome[2], calls)
        store.executemany("INSERT INTO audit (chain, seq, at, answers, entry, hash) VALUES (?, ?, ?, ?, ?, ?)", rows)


def _repeated(call: str, outcome: str, at: int, digest: str, calls: int) -> Iterator[tuple[object, ...]]:
    for seq in range(3, 2 * calls + 1):
        row = (0, seq, at + seq, None, call) if seq % 2 else (0, seq, at + seq, seq - 1, outcome)
        digest = row_hash(digest, *row)
        yield *row, digest
