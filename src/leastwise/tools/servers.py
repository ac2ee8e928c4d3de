"""Tools on an MCP server, which starts when one of them is first needed and again if it has ended."""

import asyncio
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from leastwise.core.outcomes import Reply, Stop
from leastwise.core.values import JsonObject, listing, shorten
from leastwise.core.world import Run, Use
from leastwise.policy.lockfile import differing_fields
from leastwise.policy.model import Server
from leastwise.tools.background import Background
from leastwise.tools.launch import Launch

if TYPE_CHECKING:
    from leastwise.tools.connection import Connection

START_SECONDS = 60.0
_RETRY_SECONDS = 2.0


class ServerDown(Stop):
    def __init__(self, server: str, reason: str) -> None:
        text = "The tool's server is not available, so the call did not run."
        super().__init__("tool_failed", text, f"the server `{server}` is not available: {reason}")


@dataclass(frozen=True)
class Catalogue:
    """What a running server offered when it was last asked."""

    connection: "Connection"
    tools: dict[str, JsonObject]

    @property
    def is_current(self) -> bool:
        return not (self.connection.tools_changed or self.connection.over.is_set())


class Upstream:
    """One server. Its coroutines run on the background loop only."""

    def __init__(self, server: Server, folder: Path, background: Background) -> None:
        self.background = background
        self.server = server
        self._folder = folder
        self._catalogue: Catalogue | None = None
        self._asking: asyncio.Task[Catalogue | str] | None = None
        self._serving: set[asyncio.Task[None]] = set()
        self._retry_at = 0.0
        self._process_id = os.getpid()

    def current(self) -> Catalogue | None:
        catalogue = self._catalogue
        return catalogue if catalogue and catalogue.is_current and self._process_id == os.getpid() else None

    def retire(self) -> None:
        """Let running calls finish, then stop. Any thread may call this."""

    def ask_again(self) -> None:
        if catalogue := self._catalogue:
            catalogue.connection.tools_changed = True

    async def catalogue(self) -> Catalogue:
        if catalogue := self.current():
            return catalogue
        if self._process_id != os.getpid():
            # After a fork, the running server is the parent's.
            self._asking, self._catalogue, self._serving, self._process_id = None, None, set(), os.getpid()
        if self._asking is None or (self._asking.done() and time.monotonic() >= self._retry_at):
            self._asking = asyncio.create_task(self._ask())
        answer = await asyncio.shield(self._asking)
        if isinstance(answer, str):
            raise ServerDown(self.server.name, answer)
        return answer

    async def _ask(self) -> Catalogue | str:
        """The catalogue, or why there is none."""
        # Without one, nothing is called while the server is being asked again.
        previous, self._catalogue = self._catalogue, None
        connection = previous.connection if previous and not previous.connection.over.is_set() else None
        try:
            async with asyncio.timeout(START_SECONDS):
                if connection is None:
                    launch = Launch.of(self.server)
                    from leastwise.tools.connection import Connection

                    # Some older servers exit on a first message that is not `initialize`.
                    for probe in (True, False):
                        connection = Connection(self.server.name, launch, probe=probe)
                        if await self._start(connection, may_end=probe):
                            break
                assert connection is not None
                self._catalogue = Catalogue(connection, await connection.list_tools(START_SECONDS))
                return self._catalogue
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            for task in self._serving:
                task.cancel()
            return _reason(error, connection)

    async def _start(self, connection: "Connection", *, may_end: bool) -> bool:
        """Whether it is ready. Any failure raises, but for an end during the greeting if `may_end`."""
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        serving = asyncio.create_task(connection.serve(self._folder, lambda: ready.set_result(None)))
        self._serving.add(serving)
        serving.add_done_callback(self._serving.discard)
        await asyncio.wait([ready, serving], return_when=asyncio.FIRST_COMPLETED)
        if not ready.done() and (error := serving.exception()) and not (may_end and connection.ended_while_greeting):
            raise error
        return ready.done()


def _reason(error: BaseException, connection: "Connection | None") -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    reason = str(error) or f"no answer within {START_SECONDS:g}s"
    if connection is None:
        return reason
    reason = connection.masked(reason).replace("Connection closed", "it ended at once")
    return f"{reason}. Its last words: {' | '.join(connection.last_words)}" if connection.last_words else reason


class ServerTool:
    """The port that runs one tool, and only while it is the tool that was locked."""

    def __init__(self, upstream: Upstream, name: str, locked: JsonObject | None, timeout: float) -> None:
        self.upstream = upstream
        self._name = name
        self._locked = locked
        self._timeout = timeout
        self._matched: Catalogue | None = None

    def run(self, request: Run) -> Reply:
        return self.upstream.background.run(self._call(request.arguments, request.secrets))

    async def arun(self, request: Run) -> Reply:
        return await self.upstream.background.arun(self._call(request.arguments, request.secrets))

    async def _call(self, arguments: JsonObject, secrets: list[str]) -> Reply:
        catalogue = await self.matching_catalogue()
        return await catalogue.connection.call(self._name, arguments, secrets, self._timeout)

    def is_ready(self) -> bool:
        return self._matched is not None and self._matched is self.upstream.current()

    async def matching_catalogue(self) -> Catalogue:
        if self._locked is None:
            raise _withheld("is not in the lock")
        catalogue = await self.upstream.catalogue()
        if catalogue is not self._matched:
            if self._name not in catalogue.tools:
                raise _withheld("is gone from its server")
            if fields := differing_fields(catalogue.tools[self._name], self._locked):
                raise _withheld(f"no longer matches the lock in its {listing(map(shorten, fields))}")
            self._matched = catalogue
        return catalogue


def _withheld(reason: str) -> Stop:
    text = "This tool is withheld until its operator has reviewed it, so the call did not run."
    return Stop("tool_changed", text, f"the tool {reason}: review it, then run `leastwise lock`")


class Gate:
    """The port that asks whether a server's tool could run, without running it."""

    def __init__(self, tool: ServerTool) -> None:
        self._tool = tool

    def run(self, _: Use) -> None:
        if not self._tool.is_ready():
            self._tool.upstream.background.run(self._tool.matching_catalogue())

    async def arun(self, _: Use) -> None:
        if not self._tool.is_ready():
            await self._tool.upstream.background.arun(self._tool.matching_catalogue())
