"""What the store asks of a database. All of its SQL is written once, in what the databases have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

WAIT_SECONDS = 10.0


class StoreError(Exception):
    """The state cannot be read or written."""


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
        """Run one statement, whose parameters are written `?`."""


class Transaction(Reading, Protocol):
    def claim_chain(self, chain: int | None) -> int:
        """Become the only writer of this chain of the audit record, or of any one. Nothing is waited for after it."""


class Database(ABC):
    """Opens on first use, and again after a failure or a fork. Every failure is a `StoreError`."""

    name: str

    @abstractmethod
    def write(self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        """Run `change` whole or not at all. A durable one is on the disk itself when this returns."""

    @abstractmethod
    async def awrite(self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        """The same, with no wait for a disk or a lock on the event loop."""

    def append_alone(self, entry: str, answers: Position | None) -> Position | None:
        """Add one audit row, not durably, if that can be done at once and with no transaction. Otherwise None."""
        return None

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Reading]:
        """A view that does not change while it is read, and holds up no writer."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether anything was ever stored."""

    @abstractmethod
    def close(self) -> None: ...
