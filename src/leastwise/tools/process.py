"""A server's or a command's process: started with nothing it was not given, and stopped with everything it started."""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from leastwise.core import limits
from leastwise.tools.launch import Launch
from leastwise.tools.watchdog import watched

_GRACE_SECONDS = 1.0


@asynccontextmanager
async def started(launch: Launch, folder: Path, *, is_server: bool = True) -> AsyncIterator[asyncio.subprocess.Process]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        program(launch, folder),
        *launch.command[1:],
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd=folder,
        env=launch.environment,
        limit=limits.RESULT_BYTES,
        start_new_session=sys.platform != "win32",
    )
    watching = asyncio.create_task(_stop_what_outlives(process))
    with watched(process.pid):
        try:
            yield process
        finally:
            watching.cancel()
            await _stop(process, waits_first=is_server)
            if not is_server:  # There is no public way to close pipes that a daemon holds open.
                process._transport.close()  # type: ignore[attr-defined]


def program(launch: Launch, folder: Path) -> str:
    name = launch.command[0]
    found = shutil.which(folder / name if os.path.dirname(name) else name, path=launch.environment.get("PATH"))
    if found is None:
        raise FileNotFoundError(f"the program `{name}` was not found, or may not be run")
    return os.path.abspath(found)


async def _stop_what_outlives(process: asyncio.subprocess.Process) -> None:
    """A child that holds a dead server's output open would make the server look alive for ever."""
    await process.wait()
    _signal(process, force=False)
    await asyncio.sleep(_GRACE_SECONDS)
    _signal(process, force=True)


async def _stop(process: asyncio.subprocess.Process, *, waits_first: bool) -> None:
    """MCP's order: close its input, then ask it to end, then end it. The signals go to its whole group."""
    assert process.stdin is not None
    process.stdin.close()
    try:
        if waits_first:
            await _exit_of(process)
        _signal(process, force=False)
        await _exit_of(process)
    finally:
        _signal(process, force=True)
    await _exit_of(process)


async def _exit_of(process: asyncio.subprocess.Process) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _GRACE_SECONDS)


def _signal(process: asyncio.subprocess.Process, *, force: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
