"""The state as one SQLite file, which many threads and processes write to."""

import asyncio
import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from leastwise.store import chain, schema
from leastwise.store.database import WAIT_SECONDS, Database, Position, Reading, StoreError, Transaction
from leastwise.store.groups import Write, Writer
from leastwise.store.state_file import create_private

T = TypeVar("T")

_DIALECT = {
    # SQLite lets in one writer at a time, so a second chain would gain it nothing.
    "chains": 1,
    # SQLite numbers a new row one past the last, so the check refuses a row that does not follow the tip.
    "audit_key": "place INTEGER PRIMARY KEY CHECK (place = seq)",
}
# Every commit copies whole pages to the log, and every checkpoint syncs twice. The log stays within 16 MB.
_SETTINGS = ("page_size = 2048", "journal_mode = WAL", "wal_autocheckpoint = 8000", "synchronous = NORMAL")

# Only a transaction looks at whether the file is still there, so one is due at least this often.
_TRUSTED_SECONDS = 0.01


class _Busy(StoreError):
    """Another writer has the database."""


class _Connection(sqlite3.Connection):
    syncing = False
    tip: Position | None = None
    """The last audit row, as of this connection's last write."""
    inode = 0
    trusted_until = 0.0

    def claim_chain(self, chain: int | None) -> int:
        return 0

    def sync(self, durable: bool) -> None:
        if durable != self.syncing:
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.syncing = durable


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        self._writer = Writer(self._commit)
        self._closed = False
        _OPEN.add(self)

    def append_alone(self, entry: str, answers: Position | None) -> Position | None:
        if not self._lock.acquire(False):
            return None
        try:
            connection = self._connection
            if connection is None or connection.tip is None or time.monotonic() > connection.trusted_until:
                return None
            connection.sync(False)
            connection.tip = chain.append_after(connection, connection.tip, entry, answers)
            return connection.tip
        except sqlite3.Error:
            return None  # Most likely another process has written. A transaction will find out.
        finally:
            self._lock.release()

    def write(self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        with suppress(_Busy):
            return self._transact(change, durable, 0)
        value: T = self._writer.submit(Write(change, durable)).result()
        return value

    async def awrite(self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        # A plain commit takes less time than a hop to a thread. Waiting for a disk or a lock does not.
        if not durable and self._connection is not None:
            with suppress(_Busy):
                return self._transact(change, durable, 0)
        value: T = await asyncio.wrap_future(self._writer.submit(Write(change, durable)))
        return value

    def _commit(self, group: list[Write]) -> None:
        """One change that fails must not take the others with it, so a group that fails is tried one by one."""
        while True:
            try:
                durable = any(write.durable for write in group)
                values = self._transact(lambda db: [write.change(db) for write in group], durable, WAIT_SECONDS)
                break
            except _Busy:
                if time.monotonic() > group[0].deadline:
                    raise
                # SQLite's own handler backs off to 100 ms, which starves a writer among busy ones.
                time.sleep(random.uniform(0.0001, 0.002))
            except Exception as error:
                if len(group) == 1:
                    return group[0].outcome.set_exception(error)
                for write in group:
                    self._commit([write])
                return None
        for write, value in zip(group, values, strict=True):
            write.outcome.set_result(value)
        return None

    def _transact(self, change: Callable[[Transaction], T], durable: bool, patience: float) -> T:
        if not self._lock.acquire(timeout=patience):
            raise _Busy(f"{self.path} is busy")
        try:
            if self._connection and self._has_moved(self._connection):
                self._disconnect()
            connection = self._connection or self._connect()
            connection.sync(durable)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                value = change(connection)
                tip = chain.tip_of(connection, 0)
            connection.tip, connection.trusted_until = tip, time.monotonic() + _TRUSTED_SECONDS
            return value
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise _Busy(f"{self.path} is locked by another process") from error
            self._disconnect()
            raise StoreError(f"cannot write to {self.path}: {error}") from error
        finally:
            self._lock.release()

    def _connect(self) -> _Connection:
        if self._closed:
            raise StoreError("the guard is closed")
        create_private(self.path)
        connection = _Connection(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            connection.inode = os.stat(self.name).st_ino
            is_current = self._format(connection) == schema.FORMAT
            for setting in _SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            if not is_current:
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    schema.migrate(connection, self._format(connection), _DIALECT)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _has_moved(self, connection: _Connection) -> bool:
        """SQLite would go on writing to a file that has been deleted or replaced, where nobody could read it."""
        try:
            return os.stat(self.name).st_ino != connection.inode
        except OSError:
            return True

    def _format(self, connection: sqlite3.Connection) -> int:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        return schema.format_of(connection, tables, self.name)

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def snapshot(self) -> Iterator[Reading]:
        uri = f"{self.path.as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=WAIT_SECONDS, isolation_level=None)) as connection:
                connection.execute("BEGIN")
                if not self._format(connection):
                    raise StoreError(f"{self.path} holds no audit record")
                yield connection
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {self.path}: {error}") from error

    def exists(self) -> bool:
        return self.path.exists()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()


_OPEN: "weakref.WeakSet[SQLite]" = weakref.WeakSet()
_held_over_fork: list[SQLite] = []
_forking = threading.Lock()


def _before_fork() -> None:
    """SQLite can corrupt a database through a connection that crossed a fork, as under a pre-forking web server."""
    _forking.acquire()
    _held_over_fork[:] = _OPEN
    for database in _held_over_fork:
        database._lock.acquire()
        database._disconnect()


def _after_fork() -> None:
    while _held_over_fork:
        _held_over_fork.pop()._lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
