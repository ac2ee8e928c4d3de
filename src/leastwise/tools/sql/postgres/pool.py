"""A database's connections. Everything here runs on the guard's event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from leastwise.policy.postgres_url import PostgresUrl
from leastwise.tools.sql.postgres.link import Link


class Pool:
    def __init__(self, url: PostgresUrl, size: int, idle_seconds: float, on_loss: Callable[[], None]) -> None:
        self.idle_seconds = idle_seconds
        self._url = url
        self._on_loss = on_loss
        self._places = asyncio.Semaphore(size)
        self._idle: list[tuple[float, Link]] = []
        self._sweeper: asyncio.Task[None] | None = None
        self._stirred = asyncio.Event()
        self._abandoning: set[asyncio.Task[None]] = set()

    async def take(self) -> Link:
        """Raises Unavailable. Always `give_back` or `abandon` what it gives."""
        await self._places.acquire()
        try:
            while self._idle:
                _, link = self._idle.pop()
                if link.is_open:
                    return link
                link.close()
            return await Link.to(self._url, self._on_loss)
        except BaseException:
            self._places.release()
            raise

    def give_back(self, link: Link) -> None:
        self._idle.append((monotonic(), link))
        self._places.release()
        if self._sweeper is None:
            self._sweeper = asyncio.create_task(self._sweep())

    async def abandon(self, link: Link) -> None:
        """In a task of its own, since a cancelled one may be cancelled again at every wait."""
        task = asyncio.create_task(link.abandon())
        self._abandoning.add(task)
        task.add_done_callback(self._abandoning.discard)
        task.add_done_callback(lambda _: self._places.release())
        await asyncio.shield(task)

    async def hurry(self) -> None:
        self._stirred.set()

    async def _sweep(self) -> None:
        """Closes each connection that has been idle too long, and all of them when the loop ends."""
        try:
            while self._idle:
                if (left := self._idle[0][0] + self.idle_seconds - monotonic()) <= 0:
                    self._idle.pop(0)[1].close()
                    continue
                self._stirred.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stirred.wait(), left)
        finally:
            self._sweeper = None
            while self._idle:
                self._idle.pop()[1].close()
