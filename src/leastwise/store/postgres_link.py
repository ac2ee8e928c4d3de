"""One connection to PostgreSQL. Statements queue up until an answer is needed, then share one round trip.

It drives libpq's pipeline itself, because psycopg's cursors cannot give up on a server that has gone silent.
"""

import math
import selectors
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count
from time import monotonic
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from leastwise.policy.postgres_url import PostgresUrl
from leastwise.store.database import StoreError

_TYPE_IDS: dict[type, int] = {bool: 16, int: 20, float: 701}
_INFERRED = 0
_MOST_PREPARED = 256
# A prune and a call may each be deleting the same expired rows, in a different order.
_DEADLOCK = b"40P01"
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Lost(StoreError):
    """The open transaction has ended through no fault of its own, and a new connection may get it through."""


class Answer:
    """The rows of a statement, which is sent when they are first looked at."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.rows: Iterator[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        if self.rows is None:
            self._link.exchange()
        assert self.rows is not None
        return self.rows

    def fetchone(self) -> Any:
        return next(iter(self), None)


class Link:
    """Any failure closes it, so nothing that follows a failed statement can be committed."""

    def __init__(self, address: PostgresUrl, deadline: float) -> None:
        self._name = address.name
        try:
            self._connection = address.connect(max(1, math.ceil(deadline - monotonic())))
        except ConnectionError as error:
            raise StoreError(str(error)) from None
        self._wire = self._connection.pgconn
        self._loader = Transformer(self._connection)
        self._socket = self._wire.socket
        self._selector = _Selector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._prepared: dict[tuple[str, tuple[int, ...]], bytes] = {}
        self._awaited: deque[Answer | None] = deque()
        self.deadline: float | None = deadline
        try:
            self._wire.enter_pipeline_mode()
        except psycopg.Error as error:
            raise self._failure(StoreError, error) from None

    @property
    def is_closed(self) -> bool:
        return self._connection.closed

    @property
    def is_idle(self) -> bool:
        return not self._awaited and self._wire.transaction_status == TransactionStatus.IDLE

    def close(self) -> None:
        self._connection.close()

    def execute(self, sql: str, parameters: Sequence[object] = (), /, *, once: bool = False) -> Answer:
        """A statement is planned once for the connection, unless it is run only `once`."""
        types = tuple(_TYPE_IDS.get(type(value), _INFERRED) for value in parameters)
        values = [None if value is None else self._encoded(value) for value in parameters]
        try:
            name = self._prepared.get((sql, types))
            if name is None and not once and len(self._prepared) < _MOST_PREPARED:
                name = self._prepared[sql, types] = b"leastwise_%d" % len(self._prepared)
                self._wire.send_prepare(name, _numbered(sql), types)
                self._awaited.append(None)
            if name is None:
                self._wire.send_query_params(_numbered(sql), values, types)
            else:
                self._wire.send_query_prepared(name, values)
        except psycopg.Error as error:
            raise self._failure(Lost, error) from None
        self._awaited.append(answer := Answer(self))
        return answer

    def _encoded(self, value: object) -> bytes:
        """libpq would cut text short at a NUL. Half a surrogate pair is left for the server to refuse."""
        if b"\0" in (encoded := str(value).encode(errors="surrogatepass")):
            raise self._failure(StoreError, "PostgreSQL cannot hold text with a NUL in it")
        return encoded

    def exchange(self) -> None:
        """Send what is queued, and wait for all of its answers."""
        try:
            self._wire.pipeline_sync()
            while self._wire.flush():
                self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)
            while self._awaited:
                result, answer = self._next_result(), self._awaited.popleft()
                if answer is not None:
                    answer.rows = iter(self._rows_in(result))
            self._next_result()  # The end of the batch has one of its own.
        except (psycopg.Error, OSError) as error:
            raise self._failure(Lost, error) from None
        except BaseException:
            self.close()
            raise

    def _next_result(self) -> PGresult:
        # libpq marks the end of each statement with one None.
        for _ in range(2):
            while self._wire.is_busy():
                self._wait(selectors.EVENT_READ)
            if (result := self._wire.get_result()) is None:
                continue
            if result.status != ExecStatus.FATAL_ERROR:
                return result
            # Only the first line: the detail may quote a row.
            reason = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            lives_on = result.error_field(DiagnosticField.SEVERITY_NONLOCALIZED) == b"ERROR"
            is_lost = not lives_on or result.error_field(DiagnosticField.SQLSTATE) == _DEADLOCK
            raise self._failure(Lost if is_lost else StoreError, reason.decode(errors="replace"))
        raise self._failure(Lost, "the connection has ended")

    def _rows_in(self, result: PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def _wait(self, events: int) -> None:
        self._selector.modify(self._socket, events)
        if not self._selector.select(None if self.deadline is None else self.deadline - monotonic()):
            raise self._failure(StoreError, "it did not answer in time")
        self._wire.consume_input()

    def _failure(self, kind: type[StoreError], reason: object) -> StoreError:
        self.close()
        return kind(f"cannot use {self._name}: {' '.join(str(reason).split())}")


def _numbered(sql: str) -> bytes:
    """Each `?` outside quotes as `$1`, `$2` and so on."""
    numbers, parts = count(1), sql.split("'")
    for place in range(0, len(parts), 2):
        first, *rest = parts[place].split("?")
        parts[place] = first + "".join(f"${next(numbers)}{after}" for after in rest)
    return "'".join(parts).encode()
