"""Get a legacy client's answer or cancellation to the call that it is about, on whichever replica that runs."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from leastwise.core.values import JsonObject
from leastwise.gateway.http.refusals import Refusal
from leastwise.store import forwarded_rows
from leastwise.store.database import Database, StoreError

type Subject = tuple[str, str, object]
"""What kind of message it is, in which session, and about which request."""

_POLL_SECONDS = 0.25
_LARGEST = 64 * 1024


class Forwarding:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._expected: dict[Subject, Callable[[JsonObject], object]] = {}
        self._polling: asyncio.Task[None] | None = None

    @contextmanager
    def expecting(self, subject: Subject, take: Callable[[JsonObject], object]) -> Iterator[None]:
        self._expected[subject] = take
        try:
            yield
        finally:
            if self._expected.get(subject) is take:
                del self._expected[subject]

    async def send(self, subject: Subject, message: JsonObject) -> None:
        if (take := self._expected.get(subject)) is not None:
            take(message)
        elif len(text := json.dumps(message)) > _LARGEST:
            raise Refusal(413, f"An answer of over {_LARGEST // 1024} KiB must go to the replica that asked.")
        else:
            await self._database.awrite(partial(forwarded_rows.leave, _key(subject), text), durable=False)

    def poll(self) -> None:
        """Look in the store from now on, for as long as anything is expected."""
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())

    async def _poll(self) -> None:
        while self._expected:
            await asyncio.sleep(_POLL_SECONDS)
            subjects = {_key(subject): subject for subject in self._expected}
            with suppress(StoreError):
                found = await self._database.aread(partial(forwarded_rows.left_for, list(subjects)))
                for key, text in found.items():
                    if (take := self._expected.get(subjects[key])) is not None:
                        take(json.loads(text))
                if found:
                    await self._database.awrite(partial(forwarded_rows.remove, list(found)), durable=False)


def _key(subject: Subject) -> str:
    return hashlib.sha256(ascii(subject).encode()).hexdigest()
