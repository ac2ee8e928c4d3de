"""Run a tool's statement on a SQLite file."""

import os
import sqlite3
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from leastwise.core.outcomes import FAILED
from leastwise.policy.declared.needs import Need, as_document
from leastwise.policy.declared.sql import DatabaseSettings
from leastwise.tools.callee import too_slow
from leastwise.tools.deadline import Deadline
from leastwise.tools.sql import failures, probes
from leastwise.tools.sql.engine import Job
from leastwise.tools.sql.failures import DatabaseDown, RolledBack, Unavailable, too_many_changes
from leastwise.tools.sql.review import Review, Wants
from leastwise.tools.sql.rows import Rows, Unfit, exact_float, exact_integer
from leastwise.tools.sql.sqlite.connection import LOCK_SECONDS, connect, hold, text_of, values_for
from leastwise.tools.sql.sqlite.role import Role
from leastwise.tools.sql.sqlite.survey import Survey

RELEASE = "3"

_STEPS_BETWEEN_LOOKS = 10_000
_AT_A_TIME = 16
_WORDS = {
    sqlite3.SQLITE_CONSTRAINT: failures.BROKEN_RULE,
    sqlite3.SQLITE_MISMATCH: failures.BAD_VALUE,
    sqlite3.SQLITE_BUSY: failures.CONFLICT,
}
_CONVERTED: dict[type, Callable[[Any], object]] = {
    int: exact_integer,
    float: exact_float,
    bytes: lambda data: b64encode(data).decode(),
}


class _Held(NamedTuple):
    connection: sqlite3.Connection
    role: Role
    opened: tuple[object, ...]
    """By which process, under which review, and on which file: one may be moved into the place of another."""


class Sqlite:
    """Each tool has connections of its own, since a cached statement is not authorized again."""

    kind = "sqlite"

    def __init__(self, path: Path, settings: DatabaseSettings, wants: Wants) -> None:
        self.name = f"sqlite:///{path.name}"
        self._path = path
        self._settings = settings
        self._wants = wants
        self._kept = settings.pool_size
        self._idle: dict[str, list[_Held]] = {name: [] for name in wants.tools}
        self._reviewed: tuple[dict[str, frozenset[Need]], dict[str, str]] = {}, {}

    def review(self, *, probing: bool = False) -> Review:
        review = Review("the authorizer", RELEASE)
        with surveying(self._path) as survey:
            roles = survey.review(self._wants, review)
            if probing:
                review.probes = survey.probe(review.needs)
                review.findings += probes.findings_in(review.probes)
        review.grants = [{"tool": name, **as_document(needs)} for name, needs in roles.items()]
        self._reviewed = roles, survey.owners
        return review

    def run(self, job: Job) -> None:
        self._run(job, Deadline(job.seconds))

    async def arun(self, job: Job) -> None:
        deadline = Deadline(job.seconds)
        await deadline.off_the_loop(partial(self._run, job, deadline))

    def _run(self, job: Job, deadline: Deadline) -> None:
        held = self._take(job)
        held.connection.set_progress_handler(deadline.has_passed, _STEPS_BETWEEN_LOOKS)
        try:
            if job.sql.most_changed is None:
                _execute(held.connection, job)
            else:
                _change(held, job, job.sql.most_changed, deadline)
        except (sqlite3.Error, Unfit) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                raise too_slow(job.seconds) from None
            # A failure to decode text has no code, and quotes the text.
            cause = str(error).partition(" with text")[0]
            raise RolledBack(_WORDS.get(code, FAILED), f"SQLite: {cause}", writes=job.sql.writes) from None
        finally:
            idle = self._idle[job.tool]
            if held.connection.in_transaction or len(idle) >= self._kept:
                held.connection.close()  # Which rolls back.
            else:
                idle.append(held)

    def retire(self) -> None:
        self._kept = 0
        for idle in self._idle.values():
            while held := _popped(idle):
                held.connection.close()

    def _take(self, job: Job) -> _Held:
        reviewed = roles, owners = self._reviewed
        try:
            opened = os.getpid(), os.stat(self._path).st_ino, reviewed
            while held := _popped(self._idle[job.tool]):
                if held.opened == opened:
                    return held
                held.connection.close()
            connection = connect(self._path, writes=job.sql.writes, seconds=min(job.seconds, LOCK_SECONDS))
        except (OSError, sqlite3.Error) as error:
            raise DatabaseDown(self._settings.name, error) from None
        return _Held(connection, hold(connection, roles[job.tool], owners), opened)


@contextmanager
def surveying(path: Path) -> Iterator[Survey]:
    """Raises Unavailable."""
    try:
        with closing(connect(path, writes=False)) as connection:
            yield Survey(connection)
    except sqlite3.Error as error:
        raise Unavailable(f"cannot read {path}: {error if path.exists() else 'there is no such file'}") from None


def _popped(idle: list[_Held]) -> _Held | None:
    try:
        return idle.pop()
    except IndexError:
        return None


def _change(held: _Held, job: Job, most: int, deadline: Deadline) -> None:
    connection = held.connection
    _frame(held, "BEGIN IMMEDIATE")
    before = connection.total_changes
    _execute(connection, job)
    job.rows.changed = connection.total_changes - before
    if job.rows.changed > most:
        raise too_many_changes(job.rows.changed, most)
    deadline.check()
    _frame(held, "COMMIT")


def _frame(held: _Held, statement: str) -> None:
    held.role.is_framing = True
    try:
        held.connection.execute(statement)
    finally:
        held.role.is_framing = False


def _execute(connection: sqlite3.Connection, job: Job) -> None:
    sql, arguments = job.sql, job.request.arguments
    statement = text_of(sql.statements[sql.choice(arguments)])
    with closing(connection.execute(statement, values_for(sql, arguments))) as cursor:
        job.rows.name_columns([column[0] for column in cursor.description or ()])
        _fetch(cursor, job.rows)


def _fetch(cursor: sqlite3.Cursor, rows: Rows) -> None:
    """With RETURNING, every change is made before the first row comes, so none is lost by stopping early."""
    while not rows.is_cut and (batch := cursor.fetchmany(min(_AT_A_TIME, rows.most + 1 - len(rows.kept)))):
        rows.add(
            ([_CONVERTED[type(it)](it) if type(it) in _CONVERTED else it for it in row] for row in batch), len(batch)
        )
