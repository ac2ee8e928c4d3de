"""What a running tool may say to the person behind a call, before its result."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from leastwise.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class Question:
    """A form that a server wants filled in. Its words are the server's, and must be shown as such."""

    server: str
    message: str
    schema: JsonObject


type Progress = Callable[[float, float | None, str | None], None]
"""Takes how far the work is, its total and a message. It must neither wait nor raise."""

type Asker = Callable[[Question], Awaitable[JsonObject]]
"""Gives MCP's answer to a form: an `action` and, if that is `accept`, the `content`."""


@dataclass(frozen=True, slots=True)
class Relay:
    """Both are called on the guard's own event loop."""

    progress: Progress | None = None
    ask: Asker | None = None

    def without_words(self) -> Relay:
        """A server's words could hold what a `result` rule cuts."""
        report = self.progress
        return Relay(report and (lambda done, total, _: report(done, total, None)))
