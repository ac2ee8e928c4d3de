"""Writes that wait for the disk share one transaction, and so one sync."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from leastwise.store.database import StoreError, Transaction, wait_ends

_LARGEST_GROUP = 256
_IDLE_SECONDS = 5.0


@dataclass(slots=True)
class Write:
    change: Callable[[Transaction], Any]
    durable: bool
    deadline: float = field(default_factory=wait_ends)
    outcome: Future[Any] = field(default_factory=Future)


class Writer:
    """A thread that hands `commit` all the writes that came while it was busy. It ends when it has been idle."""

    def __init__(self, commit: Callable[[list[Write]], None]) -> None:
        self._commit = commit
        self._waiting: deque[Write] = deque()
        self._changed = threading.Condition()
        self._is_working = False

    def submit(self, write: Write) -> Future[Any]:
        write.outcome.set_running_or_notify_cancel()  # From here on, whoever waits cannot call it off.
        with self._changed:
            if not self._is_working:
                try:
                    threading.Thread(target=self._work, name="leastwise-store", daemon=True).start()
                except RuntimeError as error:
                    raise StoreError(f"cannot write to the state: {error}") from error
                self._is_working = True
            self._waiting.append(write)
            self._changed.notify()
        return write.outcome

    def _work(self) -> None:
        while group := self._next_group():
            try:
                self._commit(group)
            except Exception as error:
                for write in group:
                    if not write.outcome.done():
                        write.outcome.set_exception(error)

    def _next_group(self) -> list[Write]:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, _IDLE_SECONDS):
                self._is_working = False
            return [self._waiting.popleft() for _ in range(min(len(self._waiting), _LARGEST_GROUP))]
