"""What the store asks of a database. All of its SQL is written once, in what the databases have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

WAIT_SECONDS = 10.0
ABSENT_SECONDS = 0.005
"""Whoever creates a store waits this long before using it, so having seen none stays true for as long."""


class StoreError(Exception):
    """The state cannot be read or written."""


class BlankStoreError(StoreError):
    """The store has yet to be set up, so it has nothing to read."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds no audit record")


def now() -> int:
    return time.time_ns() // 1000


def wait_ends() -> float:
    """When a wait for the store that starts now must end, by the monotonic clock."""
    return time.monotonic() + WAIT_SECONDS


class Position(NamedTuple):
    """A row of the audit record."""

    chain: int
    seq: int
    hash: str


class Rows(Protocol):
    def __iter__(self) -> Iterator[Any]: ...

    def fetchone(self) -> Any: ...


class Reading(Protocol):
    def execute(self, sql: str, parameters: Sequence[object] = (), /) -> Rows:
        """Run one statement, whose parameters are written `?`. Its failure may only show at a later one."""


class Transaction(Reading, Protocol):
    def lock(self, names: Collection[str]) -> None:
        """Wait for every other transaction that locked one of these. Call it once, before anything else."""

    def claim_chain(self, chain: int | None) -> int:
        """Become the only writer of this chain of the audit record, or of any one. Nothing is waited for after it."""


class Database(ABC):
    """Opens on first use, and again after a failure or a fork. Every failure is a `StoreError`."""

    name: str

    @abstractmethod
    def write[T](self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        """Run `change` whole or not at all. A durable one is on the disk itself when this returns.

        `change` may be run again after an attempt that was undone, so it must act on nothing but the transaction.
        """

    @abstractmethod
    async def awrite[T](self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        """The same, with no wait for a disk or a lock on the event loop."""

    def append_alone(self, entry: str, answers: Position | None, version: int | None = None) -> Position | None:
        """Add one audit row, not durably, if that can be done at once and with no transaction. Otherwise None.

        Given a `version`, only while that is still the version of the suspensions and grants.
        """
        return None

    @abstractmethod
    def read[T](self, query: Callable[[Reading], T]) -> T:
        """A few quick statements, on one view of the store. It waits for no writer."""

    @abstractmethod
    async def aread[T](self, query: Callable[[Reading], T]) -> T: ...

    def change_mark(self) -> object:
        """A value that costs next to nothing to read, and differs after `announce_change` in any process. Or None."""
        return None

    def announce_change(self) -> None:  # noqa: B027
        """Call this once a change to the suspensions or grants has been committed."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Reading]:
        """A view that does not change while it is read, and holds up no writer. It never sets a store up."""

    def files(self) -> list[Path]:
        """Those that hold the state, which no tool may be given."""
        return []

    def is_surely_absent(self) -> bool:
        """Whether it is plain, without a wait, that nothing was ever stored."""
        return False

    def is_blank(self) -> bool:
        """Whether the store has yet to be set up, which its first read or write does."""
        if self.is_surely_absent():
            return True
        try:
            with self.snapshot():
                return False
        except BlankStoreError:
            return True

    @abstractmethod
    def close(self) -> None: ...
