"""One of the policy's databases. Its tools run only while a review of its login stands."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from leastwise.core.masking import describe
from leastwise.core.outcomes import Stop
from leastwise.core.values import printable
from leastwise.policy.declared.sql import HOW_TO_WRITE_A_URL, POSTGRES_PREFIXES, SQLITE_PREFIX, DatabaseSettings
from leastwise.policy.model import Policy
from leastwise.policy.plans import Plan, plan_for
from leastwise.tools.background import Background
from leastwise.tools.launch import filled_in, require_set
from leastwise.tools.sql.engine import Engine
from leastwise.tools.sql.failures import DatabaseDown, Overprivileged, Unavailable
from leastwise.tools.sql.review import Review, Wants
lazy from leastwise.tools.sql.postgres.engine import Postgres
lazy from leastwise.tools.sql.sqlite.engine import Sqlite

logger = logging.getLogger("leastwise")

NEEDS_PSYCOPG = "PostgreSQL needs psycopg: install Leastwise with its `postgres` extra, `leastwise[postgres]`"

_REVIEW_SECONDS = 30.0
_REFUSAL_STANDS_SECONDS = 1.0
_SILENCE_STANDS_SECONDS = 5.0
# Early, so that no call has to wait for a review.
_RENEWED_AFTER = 0.9


def url_of(settings: DatabaseSettings) -> str:
    """Raises Unavailable."""
    try:
        require_set(settings.variables)
    except LookupError as error:
        raise Unavailable(error) from None
    url = filled_in(settings.url).strip()
    if not url.startswith((SQLITE_PREFIX, *POSTGRES_PREFIXES)):
        raise Unavailable(f"its `url` names no database that we know. {HOW_TO_WRITE_A_URL}")
    return url


def urls_of(policy: Policy) -> dict[str, str]:
    """Those that are set, and that a tool uses."""
    urls = {}
    for name in filter(policy.sql_tools, policy.databases):
        with suppress(Unavailable):
            urls[name] = url_of(policy.databases[name])
    return urls


def file_in(url: str, folder: Path) -> Path | None:
    return folder / os.path.expanduser(url.removeprefix(SQLITE_PREFIX)) if url.startswith(SQLITE_PREFIX) else None


class _UnderWay(NamedTuple):
    process: int
    began: float
    answer: Future[Review]

    @property
    def is_worth_joining(self) -> bool:
        return self.process == os.getpid() and not self.answer.done() and monotonic() < self.began + _REVIEW_SECONDS


class Source:
    def __init__(self, policy: Policy, name: str, plans: Sequence[Plan], background: Background) -> None:
        self.settings = policy.databases[name]
        self._policy = policy
        self._plans = plans
        self._background = background
        self._stands_until = 0.0
        self._refusal: tuple[float, Callable[[], Stop]] | None = None
        self._doubted_at = 0.0
        self._lock = threading.Lock()
        self._under_way: _UnderWay | None = None
        self._renewal: threading.Timer | None = None
        self._is_retired = False

    @property
    def file(self) -> Path | None:
        with suppress(Unavailable):
            return file_in(url_of(self.settings), self._policy.folder)
        return None

    @cached_property
    def wants(self) -> Wants:
        name = self.settings.name
        return Wants(self._policy.sql_tools(name), plan_for(self._plans, name, "sqlite" if self.file else "postgresql"))

    @cached_property
    def engine(self) -> Engine:
        """Raises Unavailable."""
        if self.file:
            return Sqlite(self.file, self.settings, self.wants)
        others = urls_of(self._policy).values()
        try:
            return Postgres(url_of(self.settings), others, self.settings, self.wants, self._background, self._doubt)
        except ImportError:
            raise Unavailable(NEEDS_PSYCOPG) from None

    def review(self) -> Review:
        """Raises Unavailable."""
        try:
            return self._reviewing().result(_REVIEW_SECONDS)
        except TimeoutError:
            raise Unavailable(f"its login could not be read back within {_REVIEW_SECONDS:g}s") from None

    def run(self, _: object = None) -> None:
        """The gate: raises `Stop` unless the database's tools may run."""
        if not self._stands():
            self._judge(self.review)

    async def arun(self, _: object = None) -> None:
        if not self._stands():
            review = self._reviewing()
            waiting = asyncio.wrap_future(review)
            waiting.add_done_callback(asyncio.Future.exception)  # It is read from `review`.
            await asyncio.wait([waiting], timeout=_REVIEW_SECONDS)
            self._judge(partial(review.result, 0))

    def retire(self) -> None:
        """A later call is still served, after a review of its own if need be."""
        with self._lock:
            self._is_retired = True
            if self._renewal is not None:
                self._renewal.cancel()
        if "engine" in vars(self):
            self.engine.retire()

    def _stands(self) -> bool:
        now = monotonic()
        if now < self._stands_until:
            if self._renewal is None:
                self._renew_later(self._stands_until - self.settings.recheck_seconds * (1 - _RENEWED_AFTER) - now)
            return True
        if (refusal := self._refusal) and now < refusal[0]:
            raise refusal[1]()
        return False

    def _judge(self, review: Callable[[], Review]) -> None:
        try:
            excess = review().excess
        except (Unavailable, TimeoutError) as error:
            raise DatabaseDown(self.settings.name, str(error) or "its login could not be read back in time") from None
        if excess:
            raise Overprivileged(self.settings.name, excess[0].problem)

    def _doubt(self) -> None:
        """After a lost connection, the next one may lead to another server."""
        self._stands_until, self._doubted_at = 0.0, monotonic()

    def _reviewing(self) -> Future[Review]:
        """Whoever asks meanwhile shares it. Its thread cannot keep the process alive for a silent server."""
        with self._lock:
            if self._under_way is None or not self._under_way.is_worth_joining:
                self._under_way = _UnderWay(os.getpid(), monotonic(), Future())
                self._under_way.answer.set_running_or_notify_cancel()
                threading.Thread(target=self._review, args=[self._under_way], daemon=True).start()
            return self._under_way.answer

    def _review(self, under_way: _UnderWay) -> None:
        try:
            review = self.engine.review()
        except Exception as error:
            failure = error if isinstance(error, Unavailable) else Unavailable(describe(error))
            # A silent server must not hold up every call. One that refuses at once may as well be asked each time.
            is_slow = monotonic() > under_way.began + _REFUSAL_STANDS_SECONDS
            self._withhold(
                under_way, _SILENCE_STANDS_SECONDS * is_slow, partial(DatabaseDown, self.settings.name, failure)
            )
            under_way.answer.set_exception(failure)
            return
        if excess := review.excess:
            refusal = partial(Overprivileged, self.settings.name, excess[0].problem)
            self._withhold(under_way, _REFUSAL_STANDS_SECONDS, refusal)
        elif under_way is self._under_way and self._doubted_at < under_way.began:
            self._stands_until = under_way.began + self.settings.recheck_seconds
        under_way.answer.set_result(review)

    def _withhold(self, under_way: _UnderWay, seconds: float, refusal: Callable[[], Stop]) -> None:
        if under_way is self._under_way:
            self._stands_until, self._refusal = 0.0, (monotonic() + seconds, refusal)

    def _renew_later(self, seconds: float, after: threading.Timer | None = None) -> None:
        with self._lock:
            if self._renewal is after and not self._is_retired:
                self._renewal = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._renew)
                self._renewal.daemon = True
                self._renewal.start()

    def _renew(self) -> None:
        try:
            self._judge(self.review)
        except Stop as refusal:
            logger.warning("Not offering some tools: %s", printable(str(refusal)))
        self._renew_later(self.settings.recheck_seconds * _RENEWED_AFTER, after=self._renewal)
