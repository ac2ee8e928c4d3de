"""The state as a schema in PostgreSQL, which gateways on many machines share.

So as not to deadlock, each transaction takes what it needs in one order: its named locks (sorted), the
`leastwise` row, then a chain. Under READ COMMITTED, each statement sees all that a lock's last holder committed.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from time import monotonic
from typing import Any

from leastwise.policy.postgres_url import PostgresUrl
from leastwise.store import schema
from leastwise.store.database import BlankStoreError, Database, Reading, Rows, StoreError, Transaction, wait_ends
from leastwise.store.postgres_link import Link, Lost
from leastwise.store.postgres_pool import Pool

CHAINS = 16
_DIALECT = {
    "chains": CHAINS,
    "audit_key": "place BIGINT GENERATED ALWAYS AS (seq) STORED, PRIMARY KEY (chain, place)",
    "stored_by_key": "",
}
_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE"
_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

# Each lasts for one transaction, so neither the role's defaults nor a pooler can point us at someone else's tables.
_SETTINGS = """SELECT set_config('search_path', 'leastwise, pg_temp', true), set_config('lock_timeout', ?, true),
    set_config('idle_in_transaction_session_timeout', ?, true), set_config('jit', 'off', true)"""
# A plan made while a table was small would go on scanning all of it.
_BY_INDEX = "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)"
# A server that is set to wait for its standbys keeps doing so.
_SYNCED = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
_NOT_SYNCED = "SET LOCAL synchronous_commit = off"

_TABLES = """SELECT relname FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
    WHERE nspname = 'leastwise'"""
# Each connection starts its search somewhere else, so an outcome seldom finds its call's chain taken.
_FREE_CHAIN = f"SELECT chain FROM chains ORDER BY (chain + pg_backend_pid()) % {CHAINS} LIMIT 1 FOR UPDATE"
_ROWS_FETCHED = 500
# So that the server's reason for giving up arrives before we stop listening.
_GRACE_SECONDS = 0.5


class _Transaction:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._chain: int | None = None

    def execute(self, sql: str, parameters: Sequence[object] = (), /) -> Rows:
        return self._link.execute(sql, parameters)

    def lock(self, names: Collection[str]) -> None:
        for key in sorted(map(lock_key, names)):
            self._link.execute("SELECT pg_advisory_xact_lock(?)", (key,))
        if names:
            self._link.exchange()  # Now, since the caller reads the clock next.

    def claim_chain(self, chain: int | None) -> int:
        if chain is not None:
            self._link.execute("SELECT 1 FROM chains WHERE chain = ? FOR UPDATE", (chain,))
            self._chain = chain
        elif self._chain is None:
            found = self.execute(f"{_FREE_CHAIN} SKIP LOCKED").fetchone() or self.execute(_FREE_CHAIN).fetchone()
            if found is None:
                raise StoreError("the audit record has lost its chains")
            self._chain = int(found[0])
        return self._chain


def lock_key(name: str) -> int:
    digest = hashlib.sha256(f"leastwise {name}".encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], signed=True)


class _Streamed:
    def __init__(self, link: Link, cursor: str) -> None:
        self._rows = self._fetched(link, cursor)

    @staticmethod
    def _fetched(link: Link, cursor: str) -> Iterator[Any]:
        while len(rows := list(link.execute(f"FETCH {_ROWS_FETCHED} FROM {cursor}", once=True))) == _ROWS_FETCHED:
            yield from rows
        link.execute(f"CLOSE {cursor}", once=True)
        yield from rows

    def __iter__(self) -> Iterator[Any]:
        return self._rows

    def fetchone(self) -> Any:
        return next(self._rows, None)


class _Snapshot:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._numbers = count()

    def execute(self, sql: str, parameters: Sequence[object] = (), /) -> Rows:
        cursor = f"rows_{next(self._numbers)}"
        self._link.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}", parameters, once=True)
        return _Streamed(self._link, cursor)


class Postgres(Database):
    def __init__(self, url: str) -> None:
        self._address = PostgresUrl(url, "The state's")
        self.name = self._address.name
        self._pool = Pool(self.name)

    def write[T](self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        return self._run(change, _SYNCED if durable else _NOT_SYNCED, wait_ends())

    async def awrite[T](self, change: Callable[[Transaction], T], *, durable: bool) -> T:
        syncing = _SYNCED if durable else _NOT_SYNCED
        return await self._pool.off_the_loop(partial(self._run, change, syncing, wait_ends()))

    def read[T](self, query: Callable[[Reading], T]) -> T:
        return self._run(query, None, wait_ends())

    async def aread[T](self, query: Callable[[Reading], T]) -> T:
        return await self._pool.off_the_loop(partial(self._run, query, None, wait_ends()))

    def _run[T](self, work: Callable[[Transaction], T], syncing: str | None, deadline: float) -> T:
        """`syncing` is None for a read."""
        link = self._pool.take(deadline)
        try:
            if link is not None:
                # An idle connection may have ended with a restart. No commit has been sent, so it is safe to repeat.
                with suppress(Lost):
                    value = self._up_to_commit(link, work, syncing, deadline)
            if link is None or link.is_closed:
                link = self._connect(deadline)
                value = self._up_to_commit(link, work, syncing, deadline)
            _commit(link)
            return value
        finally:
            self._pool.give_back(link)

    def _up_to_commit[T](self, link: Link, work: Callable[[Transaction], T], syncing: str | None, deadline: float) -> T:
        try:
            _begin(link, _WRITING if syncing else _READING, deadline)
            link.execute(_BY_INDEX)
            if syncing:
                link.execute(syncing)
            stored_format = link.execute(schema.FORMAT_QUERY)
            value = work(_Transaction(link))
            schema.known_format(stored_format.fetchone()[0], self.name)
            return value
        except Exception:
            with suppress(StoreError):
                link.execute("ROLLBACK").fetchone()
            raise

    def _connect(self, deadline: float) -> Link:
        link = Link(self._address, deadline)
        try:
            _begin(link, _WRITING, deadline)
            if self._format(link) != schema.FORMAT:
                _Transaction(link).lock(["migrations"])
                self._migrate(link)
            _commit(link)
        except BaseException:
            link.close()
            raise
        return link

    def _migrate(self, link: Link) -> None:
        # Even with IF NOT EXISTS, creating it takes a right that a role which was given the schema need not have.
        if link.execute(_TABLES).fetchone() is None:
            link.execute("CREATE SCHEMA leastwise")
        if (found := self._format(link)) != schema.FORMAT:
            link.deadline = None
            link.execute(_SYNCED)
            schema.migrate(link, found, _DIALECT)
            link.exchange()

    def _format(self, link: Link) -> int:
        return schema.format_of(link, {name for (name,) in link.execute(_TABLES) if name}, self.name)

    @contextmanager
    def snapshot(self) -> Iterator[Reading]:
        """On a connection of its own, since it may be read for a long time."""
        deadline = wait_ends()
        with closing(Link(self._address, deadline)) as link:
            _begin(link, _READING, deadline)
            link.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            if not self._format(link):
                raise BlankStoreError(self.name)
            link.deadline = None  # Sorting a long record is work, not a wait.
            yield _Snapshot(link)

    def close(self) -> None:
        self._pool.close()


def _begin(link: Link, begin: str, deadline: float) -> None:
    """The server ends a transaction whose process has frozen, so that its locks do not stop the others for good."""
    link.deadline = deadline + _GRACE_SECONDS
    link.execute(begin)
    link.execute(_SETTINGS, (_milliseconds_until(deadline), _milliseconds_until(wait_ends())))


def _commit(link: Link) -> None:
    """With a wait of its own, because giving up on a commit leaves it in doubt."""
    link.deadline = wait_ends()
    link.execute("COMMIT").fetchone()


def _milliseconds_until(moment: float) -> str:
    return str(max(1, round((moment - monotonic()) * 1000)))
