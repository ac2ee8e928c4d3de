"""What the call sequence needs from outside. It yields each need, and a driver meets it."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, Final, Protocol, TypeAlias, TypeVar

from leastwise.core.caller import Caller
from leastwise.core.values import JsonObject

T = TypeVar("T")


class Port(Protocol):
    """One thing that may have to be waited for, offered to both the sync and the async driver."""

    def run(self, request: Any, /) -> Any: ...

    async def arun(self, request: Any, /) -> Any: ...


Steps: TypeAlias = Generator[tuple[Port, Any], Any, T]


class Files(Protocol):
    """Questions about paths. They never wait long, so they are asked directly."""

    def resolve(self, path: str) -> str:
        """The absolute path with every link followed. Raises OSError or ValueError if there is none."""

    def is_folder(self, real_path: str) -> bool: ...

    def is_reserved(self, real_path: str) -> bool:
        """Whether this is the policy, its lock or its state."""

    def holds_reserved(self, real_path: str) -> bool: ...


RAN_WELL: Final[JsonObject] = {"event": "outcome", "status": "ok"}


@dataclass(slots=True)
class Entry:
    """A request to the audit port, which answers with a receipt. An outcome `answers` its call's receipt."""

    body: JsonObject
    durable: bool = False
    answers: object = None


@dataclass(frozen=True, slots=True)
class World:
    files: Files
    audit: Port
    tools: Mapping[str, Port]
    """By tool: takes the frozen arguments and gives a `Reply`."""
    gates: Mapping[str, Port]
    """By tool, for those on a server: raises `Stop` unless the tool is there and is the one locked."""
    loaders: Mapping[str, Port]
    """By kind of record: takes an id and gives the record, or anything else if there is none."""


@dataclass(slots=True)
class Scope:
    """What a bound may read beside the value in hand. `records` holds only those that passed the owner check."""

    caller: Caller
    files: Files
    records: dict[str, list[object]]
