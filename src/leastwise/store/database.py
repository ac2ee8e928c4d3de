"""The state file: one SQLite database that many threads and processes write to."""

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

T = TypeVar("T")

FORMAT = 1
WAIT_SECONDS = 10.0
GENESIS = "0" * 64

_SCHEMA = (
    "CREATE TABLE leastwise (format INTEGER NOT NULL)",
    f"INSERT INTO leastwise VALUES ({FORMAT})",
    # Where each chain starts. Pruning moves the start forward, so the rows that remain still verify.
    "CREATE TABLE chains (chain INTEGER PRIMARY KEY, start_seq INTEGER NOT NULL, start_hash TEXT NOT NULL)",
    f"INSERT INTO chains VALUES (0, 0, '{GENESIS}')",
    """CREATE TABLE audit (
        chain INTEGER NOT NULL, seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, answers INTEGER,
        entry TEXT NOT NULL, hash TEXT NOT NULL
    )""",
)


class StoreError(Exception):
    """The state cannot be read or written."""


class Busy(StoreError):
    """Another writer has the database."""


def state_path(policy_file: str | os.PathLike[str], state: str | os.PathLike[str] | None) -> Path:
    if state is None:
        return default_folder(Path(policy_file).absolute().parent) / "state.db"
    if "://" in os.fspath(state) or os.fspath(state) in ("", ":memory:"):
        raise ValueError("The state must be the path of a file: this version keeps it in SQLite, on disk.")
    return Path(state).expanduser().absolute()


def default_folder(policy_folder: Path) -> Path:
    return policy_folder / ".leastwise"


def files_of(path: Path) -> list[Path]:
    real = os.path.realpath(path)
    return [path, *(Path(real + suffix) for suffix in ("-wal", "-shm", "-journal"))]


class Database:
    """Opens on first use, and again after a failure or a fork."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._syncing = False
        self._closed = False
        _OPEN.add(self)

    def write(self, change: Callable[[sqlite3.Connection], T], *, durable: bool, wait: bool) -> T:
        """Run `change` in one transaction. A durable one is on the disk itself when this returns."""
        deadline = None
        while True:
            try:
                return self._write_once(change, durable, WAIT_SECONDS if wait else 0)
            except Busy:
                deadline = deadline or time.monotonic() + WAIT_SECONDS
                if not wait or time.monotonic() > deadline:
                    raise
                # SQLite's own handler backs off to 100 ms, which starves a writer among busy ones.
                time.sleep(random.uniform(0.0001, 0.002))

    def _write_once(self, change: Callable[[sqlite3.Connection], T], durable: bool, patience: float) -> T:
        if not self._lock.acquire(timeout=patience):
            raise Busy(f"{self.path} is busy")
        try:
            connection = self._connection or self._connect()
            if durable != self._syncing:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._syncing = durable
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                return change(connection)
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise Busy(f"{self.path} is locked by another process") from error
            self._disconnect()
            raise StoreError(f"cannot write to {self.path}: {error}") from error
        finally:
            self._lock.release()

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise StoreError("the guard is closed")
        _create_private(self.path)
        connection = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            _is_set_up(connection, self.path)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for statement in () if _is_set_up(connection, self.path) else _SCHEMA:
                    connection.execute(statement)
        except BaseException:
            connection.close()
            raise
        self._connection, self._syncing = connection, False
        return connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """A view that does not change while it is read, and holds up no writer."""
        uri = f"{self.path.as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=WAIT_SECONDS, isolation_level=None)) as connection:
                connection.execute("BEGIN")
                if not _is_set_up(connection, self.path):
                    raise StoreError(f"{self.path} holds no audit record")
                yield connection
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {self.path}: {error}") from error

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()


def _create_private(path: Path) -> None:
    """SQLite gives its side files the mode of the database, so that is set before it opens."""
    if not path.parent.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if path.parent == default_folder(path.parent.parent):
            (path.parent / ".gitignore").write_text("*\n")
    # Never opened if it exists: closing any descriptor of a file drops this process's locks on it.
    with suppress(FileExistsError):
        os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    if path.is_file() and not path.stat().st_size:
        path.chmod(0o600)


def _is_set_up(connection: sqlite3.Connection, path: Path) -> bool:
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if tables and "leastwise" not in tables:
        raise StoreError(f"{path} is some other program's database")
    if tables and (found := connection.execute("SELECT max(format) FROM leastwise").fetchone()[0]) != FORMAT:
        raise StoreError(f"{path} has format {found}, and this Leastwise reads format {FORMAT}: upgrade it")
    return bool(tables)


_OPEN: "weakref.WeakSet[Database]" = weakref.WeakSet()
_held_over_fork: list[Database] = []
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
