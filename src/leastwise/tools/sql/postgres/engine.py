"""Run tools on PostgreSQL, and review the login that they use."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

from leastwise.core.outcomes import FAILED, Stop
from leastwise.policy.declared.sql import DatabaseSettings
from leastwise.policy.postgres_url import PostgresUrl
from leastwise.tools.background import Background
from leastwise.tools.callee import too_slow
from leastwise.tools.sql import failures
from leastwise.tools.sql.engine import Job
from leastwise.tools.sql.failures import DatabaseDown, RolledBack, Unavailable
from leastwise.tools.sql.postgres.catalog import inspecting
from leastwise.tools.sql.postgres.link import Link, Refused
from leastwise.tools.sql.postgres.pool import Pool
from leastwise.tools.sql.postgres.reviewing import review_login
from leastwise.tools.sql.postgres.statements import Query
from leastwise.tools.sql.postgres.transaction import transact
from leastwise.tools.sql.review import Review, Wants
from leastwise.tools.sql.rows import Unfit

# The server's own timeout comes first, and keeps the connection. Ours is for a server that has gone silent.
_GRACE_SECONDS = 1.0
_RETIRED_IDLE_SECONDS = 1.0
_CANCELLED = "57014"
_WORDS = {"22": failures.BAD_VALUE, "23": failures.BROKEN_RULE, "40": failures.CONFLICT}


class Postgres:
    kind = "postgresql"

    def __init__(
        self,
        url: str,
        declared: Iterable[str],
        settings: DatabaseSettings,
        wants: Wants,
        background: Background,
        on_loss: Callable[[], None],
    ) -> None:
        """`declared` is the URL of every database that a tool uses. Raises Unavailable."""
        if sys.platform == "win32":
            raise Unavailable("`sql` tools on PostgreSQL do not run on Windows")
        self._url = read_url(url, "its")
        self.name = self._url.name
        self._siblings = databases_of_login(self._url, declared)
        self._settings = settings
        self._wants = wants
        self._background = background
        self._on_loss = on_loss
        self._idle_seconds = settings.idle_seconds
        self._pools: dict[int, Pool] = {}
        """By process. After a fork, closing the parent's connections would end them there too."""
        self._queries = {
            (name, choice): Query(name, sql, statement)
            for name, sql in wants.tools.items()
            for choice, statement in sql.statements.items()
        }

    def review(self, *, probing: bool = False) -> Review:
        with inspecting(self._url) as catalog:
            return review_login(catalog, self._wants, self._siblings, probing=probing)

    def run(self, job: Job) -> None:
        self._background.run(self._run(job))

    async def arun(self, job: Job) -> None:
        await self._background.arun(self._run(job))

    def retire(self) -> None:
        self._idle_seconds = min(self._idle_seconds, _RETIRED_IDLE_SECONDS)
        if pool := self._pools.get(os.getpid()):
            pool.idle_seconds = self._idle_seconds
            with suppress(RuntimeError):  # The guard is closed, and so is every connection.
                self._background.submit(pool.hurry())

    async def _run(self, job: Job) -> None:
        pool, link = self._pools.get(os.getpid()) or self._new_pool(), None
        try:
            async with asyncio.timeout(job.seconds) as limit:
                link = await pool.take()
                limit.reschedule(asyncio.get_running_loop().time() + job.seconds + _GRACE_SECONDS)
                await self._transact(link, job)
        except Unavailable as error:
            raise DatabaseDown(self._settings.name, error) from None
        except TimeoutError:
            if link is None:
                reason = f"no connection came free or could be made within {job.seconds:g}s"
                raise DatabaseDown(self._settings.name, reason) from None
            if limit.expired():
                raise too_slow(job.seconds) from None
            raise
        except Unfit as error:
            raise RolledBack(FAILED, f"the result cannot be used: {error}", writes=job.sql.writes) from None
        finally:
            if link is not None and link.is_ready:
                pool.give_back(link)
            elif link is not None:
                await pool.abandon(link)

    async def _transact(self, link: Link, job: Job, *, may_prepare_anew: bool = True) -> None:
        query = self._queries[job.tool, job.sql.choice(job.request.arguments)]
        try:
            return await transact(link, job, query)
        except Refused as error:
            refusal = error
        with suppress(ConnectionError):
            await link.start_over()
        # A migration changed the columns of a prepared statement, which therefore did not start.
        if refusal.source == "RevalidateCachedQuery" and may_prepare_anew and link.is_ready:
            return await self._transact(link, job, may_prepare_anew=False)
        raise _failure(refusal, job, query)

    def _new_pool(self) -> Pool:
        pool = self._pools[os.getpid()] = Pool(self._url, self._settings.pool_size, self._idle_seconds, self._on_loss)
        return pool


def _failure(refusal: Refused, job: Job, query: Query) -> Stop | TimeoutError:
    if refusal.state == _CANCELLED:
        return TimeoutError(str(refusal))
    text = _WORDS.get(refusal.state[:2], FAILED)
    hint = ": if a function or trigger needs that, add it to `needs` and plan again" * (
        refusal.source == "aclcheck_error"
    )
    return RolledBack(text, f"PostgreSQL {refusal.state}: {query.named(str(refusal))}{hint}", writes=job.sql.writes)


def read_url(url: str, whose: str) -> PostgresUrl:
    try:
        return PostgresUrl(url, whose)
    except ValueError as error:
        raise Unavailable(error) from None


def databases_of_login(own: PostgresUrl, declared: Iterable[str]) -> set[str]:
    """Those that the policy reaches with this same login. Each has a review of its own."""
    names = set()
    for url in declared:
        with suppress(Unavailable):
            if (other := read_url(url, "")).login == own.login:
                names.add(other.database)
    return names
