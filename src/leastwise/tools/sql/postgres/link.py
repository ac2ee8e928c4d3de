"""One connection, on the guard's event loop. A batch of statements shares one round trip.

It drives libpq's pipeline itself: through psycopg's cursors, a small query takes twice as long.
"""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from leastwise.policy.postgres_url import PostgresUrl
from leastwise.tools.sql.failures import Unavailable
from leastwise.tools.sql.postgres.values import OUTPUT_STYLES, adapters
from leastwise.tools.sql.rows import AT_A_TIME, Rows, Unfit

CONNECT_SECONDS = 5

_CANCEL_SECONDS = 2.0
_MOST_PREPARED = 512
_FAILED = (ExecStatus.FATAL_ERROR, ExecStatus.BAD_RESPONSE)
_COPYING = (ExecStatus.COPY_IN, ExecStatus.COPY_OUT, ExecStatus.COPY_BOTH)


class Step(NamedTuple):
    text: bytes
    types: tuple[int, ...] = ()
    values: Sequence[bytes | None] = ()
    rows: Rows | None = None
    once: bool = False
    """Set to send it without preparing it."""


class Refused(Exception):
    """The server refused a statement. Only the first line is kept, since the rest may quote a row."""

    def __init__(self, result: PGresult) -> None:
        fields = DiagnosticField.MESSAGE_PRIMARY, DiagnosticField.SQLSTATE, DiagnosticField.SOURCE_FUNCTION
        message, self.state, self.source = ((result.error_field(it) or b"").decode(errors="replace") for it in fields)
        self.is_final = result.error_field(DiagnosticField.SEVERITY_NONLOCALIZED) != b"ERROR"
        super().__init__(message or " ".join(result.get_error_message().split()))


class Link:
    def __init__(self, connection: psycopg.AsyncConnection[Any], on_loss: Callable[[], None]) -> None:
        self._connection = connection
        self._wire = connection.pgconn
        self._on_loss = on_loss
        self._loader = Transformer(connection)
        self._prepared: dict[tuple[bytes, tuple[int, ...]], bytes] = {}
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self.is_open = True
        self._is_busy = False
        self._wire.enter_pipeline_mode()
        # A copy, since libpq closes its own as soon as the server is gone. Watched when idle too, to notice just that.
        self._socket = os.dup(self._wire.socket)
        self._loop.add_reader(self._socket, self._take_input)

    @staticmethod
    async def to(url: PostgresUrl, on_loss: Callable[[], None]) -> Link:
        """Raises Unavailable."""
        try:
            settings = url.settings(CONNECT_SECONDS)
            connection = await psycopg.AsyncConnection.connect(autocommit=True, context=adapters(), **settings)
            try:
                await connection.execute(OUTPUT_STYLES)
                return Link(connection, on_loss)
            except BaseException:
                connection.pgconn.finish()
                raise
        except (psycopg.Error, OSError, UnicodeError) as error:
            reason = url.failure(error)
        on_loss()
        raise Unavailable(reason)

    @property
    def is_ready(self) -> bool:
        return self.is_open and not self._is_busy and self._wire.transaction_status == TransactionStatus.IDLE

    async def exchange(self, *steps: Step) -> None:
        """Raises Refused, Unfit or ConnectionError. After any but the first, it can only be abandoned."""
        self._is_busy = True
        try:
            awaited = self._send(steps)
            while self._wire.flush():
                await self._writable()
            refusal = await self._receive(awaited)
        except (psycopg.Error, Refused) as error:
            self._lose()
            raise ConnectionError(f"the connection was lost: {' '.join(str(error).split())}") from None
        self._is_busy = False
        if refusal is not None:
            raise refusal

    async def start_over(self) -> None:
        """After a refusal. What was to be prepared may not have been, and what was may have gone stale."""
        self._prepared.clear()
        await self.exchange(Step(b"ROLLBACK", once=True), Step(b"DEALLOCATE ALL", once=True))

    def _send(self, steps: Sequence[Step]) -> list[Rows | None]:
        wire, awaited = self._wire, list[Rows | None]()
        for text, types, values, rows, once in steps:
            name = self._prepared.get((text, types))
            if name is None and not once and len(self._prepared) < _MOST_PREPARED:
                name = self._prepared[text, types] = b"leastwise_%d" % len(self._prepared)
                wire.send_prepare(name, text, types)
                awaited.append(None)
            if name is None:
                wire.send_query_params(text, values, types)
            else:
                wire.send_query_prepared(name, values)
            awaited.append(rows)
        wire.pipeline_sync()
        return awaited

    async def _receive(self, awaited: list[Rows | None]) -> Refused | None:
        wire, refusal = self._wire, None
        for rows in awaited:
            if rows is not None and refusal is None:
                wire.set_chunked_rows_mode(AT_A_TIME)
            while True:
                while wire.is_busy():
                    await self._input()
                if (result := wire.get_result()) is None:
                    break
                status = result.status
                if status in _FAILED and (refusal := Refused(result)).is_final:
                    raise refusal
                if status in _COPYING:
                    raise Unfit("COPY is not a statement that a tool can run")
                if rows is not None and refusal is None:
                    self._gather(result, rows)
        while wire.is_busy():
            await self._input()
        wire.get_result()  # The end of the batch.
        return refusal

    def _gather(self, result: PGresult, rows: Rows) -> None:
        if not rows.names:
            rows.name_columns([(result.fname(at) or b"").decode() for at in range(result.nfields)])
        if count := result.ntuples:
            self._loader.set_pgresult(result)
            try:
                rows.add(self._loader.load_rows(0, min(count, rows.most - len(rows.kept)), tuple), count)
            except ValueError, RecursionError:
                raise Unfit("it holds a value that JSON cannot") from None
        elif not (result.command_status or b"").startswith(b"SELECT"):
            rows.changed = result.command_tuples or 0

    def _input(self) -> asyncio.Future[None]:
        if not self.is_open:
            raise psycopg.OperationalError("the server closed it")
        self._waiter = self._loop.create_future()
        return self._waiter

    async def _writable(self) -> None:
        waiter = self._input()
        self._loop.add_writer(self._socket, self._wake)
        try:
            await waiter
        finally:
            if self.is_open:
                self._loop.remove_writer(self._socket)

    def _take_input(self) -> None:
        try:
            self._wire.consume_input()
        except psycopg.Error:
            self._lose()
        self._wake()

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    def _lose(self) -> None:
        self._stop_watching()
        self._on_loss()

    def _stop_watching(self) -> None:
        if self.is_open:
            self.is_open = False
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            os.close(self._socket)

    async def abandon(self) -> None:
        """Closing alone would leave a statement running until it next had something to say."""
        was_open = self.is_open
        self._stop_watching()
        try:
            if was_open and self._is_busy:
                with suppress(psycopg.Error):
                    await self._connection.cancel_safe(timeout=_CANCEL_SECONDS)
        finally:
            self.close()

    def close(self) -> None:
        self._stop_watching()
        self._wire.finish()
