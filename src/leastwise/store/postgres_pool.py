"""A process's connections to PostgreSQL, and the threads that wait on them for event loops."""

import asyncio
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from leastwise.store.database import StoreError
from leastwise.store.postgres_link import Link

SIZE = 8
_THREAD_NAME = "leastwise-store"


class Pool:
    def __init__(self, name: str) -> None:
        self._name = name
        self._closed = False
        self._idle: list[Link] = []
        self._start_afresh()
        _POOLS.add(self)

    def _start_afresh(self) -> None:
        _INHERITED.extend(self._idle)
        self._idle = []
        self._lock = threading.Lock()
        # A semaphore alone lets a thread that has just left jump the queue, again and again.
        self._turn = threading.Lock()
        self._places = threading.Semaphore(SIZE)
        self._threads = ThreadPoolExecutor(SIZE, _THREAD_NAME)

    def take(self, deadline: float) -> Link | None:
        """A place in the pool, with the connection that is idle there, if any. Always `give_back` the place."""
        if self._closed:
            raise StoreError("the guard is closed")
        if monotonic() < deadline and self._turn.acquire(timeout=max(0, deadline - monotonic())):
            try:
                if self._places.acquire(timeout=max(0, deadline - monotonic())):
                    with self._lock:
                        return self._idle.pop() if self._idle else None
            finally:
                self._turn.release()
        raise StoreError(f"cannot use {self._name}: all {SIZE} connections to it stayed busy")

    def give_back(self, link: Link | None) -> None:
        with self._lock:
            if link and link.is_idle and not self._closed:
                self._idle.append(link)
            elif link:
                link.close()
        self._places.release()

    async def off_the_loop[T](self, work: Callable[[], T]) -> T:
        """Whoever waits cannot call it off: a cancelled call's outcome must still be written."""
        try:
            under_way = asyncio.get_running_loop().run_in_executor(self._threads, work)
        except RuntimeError:
            # Python starts no thread once it is exiting, which is when cut-off calls are recorded.
            if threading.main_thread().is_alive():
                raise StoreError(f"cannot use {self._name}: the guard is closed, or no thread can start") from None
            return work()
        return await asyncio.shield(under_way)

    def close(self) -> None:
        # What is queued may be the outcomes of calls that were cut off. The collector can close us from any thread.
        self._threads.shutdown(wait=not threading.current_thread().name.startswith(_THREAD_NAME))
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()


_POOLS: weakref.WeakSet[Pool] = weakref.WeakSet()
_INHERITED: list[Link] = []
"""The parent's connections. Closing one here would end it there too."""


def _after_fork() -> None:
    for pool in _POOLS:
        pool._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
