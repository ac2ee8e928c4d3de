"""The port that tells the call sequence of suspensions and grants. Step 6 checks both again."""

import time
from functools import partial
from time import monotonic

from leastwise.core.caller import Caller
from leastwise.core.standing import Standing
from leastwise.core.times import SECOND, as_moment
from leastwise.store import standing_rows
from leastwise.store.approval_rows import person
from leastwise.store.database import ABSENT_SECONDS, Database, Reading, now

# In case a process died between committing a change and announcing it.
_TRUSTED = SECOND
_CALLERS_REMEMBERED = 10_000
_NOTHING = Standing({}, (), 0)


class Standings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._change_mark = database.change_mark
        self._known: dict[str, tuple[str | None, object, int, int, Standing]] = {}
        self._absent_until = 0.0

    def known(self, caller: Caller) -> Standing | None:
        if (found := self._known.get(caller.id)) is None:
            return _NOTHING if monotonic() < self._absent_until else None
        tenant, mark, since, until, standing = found
        return (
            standing
            if mark == self._change_mark() and since <= time.time_ns() < until and tenant == caller.tenant
            else None
        )

    def run(self, caller: Caller) -> Standing:
        if self._is_absent():
            return _NOTHING
        return self._database.read(partial(self._read, caller, self._change_mark()))

    async def arun(self, caller: Caller) -> Standing:
        if self._is_absent():
            return _NOTHING
        return await self._database.aread(partial(self._read, caller, self._change_mark()))

    def _is_absent(self) -> bool:
        """So that a dry run leaves no state behind, and works in a folder that cannot be written to."""
        asked_at = monotonic()
        if is_absent := self._database.is_surely_absent():
            self._absent_until = asked_at + ABSENT_SECONDS
        return is_absent

    def _read(self, caller: Caller, mark: object, database: Reading) -> Standing:
        """`mark` was read before the store, so a change in between only costs another read."""
        moment, version = now(), standing_rows.version(database)
        grants = tuple(standing_rows.grants(database, moment, of=person(caller.tenant, caller.id)))
        standing = Standing(standing_rows.suspensions(database), grants, version)
        if mark is not None:
            if len(self._known) >= _CALLERS_REMEMBERED:
                self._known.clear()
            until = min([moment + _TRUSTED, *(as_moment(grant.ends_at) for grant in grants)])
            self._known[caller.id] = caller.tenant, mark, moment * 1000, until * 1000, standing
        return standing
