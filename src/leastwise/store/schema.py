"""The store's tables, as the steps that lead from nothing to the current format.

A step that has been released never changes. A change is a new step.
"""

from collections.abc import Mapping

from leastwise.store.database import Reading, StoreError

GENESIS = "0" * 64

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE leastwise (format INTEGER NOT NULL)",
        "INSERT INTO leastwise VALUES (0)",
        # Where each chain starts. Pruning moves the start forward, so the rows that remain still verify.
        "CREATE TABLE chains (chain INTEGER PRIMARY KEY, start_seq BIGINT NOT NULL, start_hash TEXT NOT NULL)",
        "WITH RECURSIVE counted (chain) AS (SELECT 0 UNION SELECT chain + 1 FROM counted WHERE chain + 1 < {chains})"
        f" INSERT INTO chains SELECT chain, 0, '{GENESIS}' FROM counted",
        """CREATE TABLE audit (
            chain INTEGER NOT NULL, seq BIGINT NOT NULL, at BIGINT NOT NULL, answers BIGINT,
            entry TEXT NOT NULL, hash TEXT NOT NULL, {audit_key}
        )""",
    ),
)
FORMAT = len(MIGRATIONS)


def format_of(database: Reading, tables: set[str], name: str) -> int:
    """The format that the store has, which is 0 for an empty one. Refuses a store that we must not touch."""
    if not tables:
        return 0
    if "leastwise" not in tables:
        raise StoreError(f"{name} is some other program's database")
    found = database.execute("SELECT max(format) FROM leastwise").fetchone()[0]
    if found not in range(1, FORMAT + 1):
        raise StoreError(f"{name} has format {found}, and this Leastwise reads up to format {FORMAT}: upgrade it")
    return int(found)


def migrate(transaction: Reading, found: int, dialect: Mapping[str, object]) -> None:
    for step in MIGRATIONS[found:]:
        for statement in step:
            transaction.execute(statement.format_map(dialect))
    transaction.execute("UPDATE leastwise SET format = ?", (FORMAT,))
