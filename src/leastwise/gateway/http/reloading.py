"""Take an edit of the policy or the lock without a restart. Until an edit loads whole, the last good policy holds."""

import asyncio
import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from leastwise.core import limits
from leastwise.core.masking import describe
from leastwise.core.values import printable
from leastwise.guard.guard import Guard
from leastwise.policy.faults import Faults, PolicyError
from leastwise.policy.model import Policy

logger = logging.getLogger("leastwise")

_POLL_SECONDS = 0.25
# The first half of a policy may load, and lack a limit that stands in the second.
_SETTLE_SECONDS = 1.0
_CUT_SHORT = "it ends in mid-line, as a half-written file does. If it is whole, end it with a line break"


@dataclass(frozen=True)
class Following:
    """How the files stood before the guard read them, since an edit may come at any time after that."""

    stamps: list[object]
    source: bytes
    check: Callable[[Policy], None]
    """What the policy passed at the start. An edit that would keep the next replica from starting is refused."""

    @classmethod
    def of(cls, policy: Path, check: Callable[[Policy], None]) -> Following:
        return cls(_stamps_of(policy), _source(policy), check)

    def vet(self, policy: Policy, source: bytes) -> None:
        """Raises PolicyError unless the policy was read from this source and passes the check."""
        if policy.digest != hashlib.sha256(source).hexdigest():
            raise Faults(str(policy.path)).fatal(1, "the policy changed while it was being read", "Try again.")
        self.check(policy)


def _stamps_of(policy: Path) -> list[object]:
    return [_stamp(policy), _stamp(policy.with_name("leastwise.lock"))]


def _stamp(path: Path) -> object:
    try:
        found = os.stat(path)
    except OSError as error:
        return error.errno
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


async def follow_edits(guard: Guard, following: Following) -> None:
    path, loaded, ended_its_line = guard.policy.path, following.stamps, _ends_its_line(following.source)
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if (stamps := _stamps_of(path)) == loaded:
            continue
        source = await asyncio.to_thread(_source, path)
        await asyncio.sleep(_SETTLE_SECONDS)
        if _stamps_of(path) != stamps:
            continue
        loaded, ends_its_line = stamps, _ends_its_line(source)
        if source and ended_its_line and not ends_its_line:
            _report_failure(guard, [f"{path}: {_CUT_SHORT}"])
        elif await _reload(guard, source, following):
            ended_its_line = ends_its_line


def _source(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limits.POLICY_BYTES + 1)
    except OSError:
        return b""  # Loading it will say why.


def _ends_its_line(source: bytes) -> bool:
    return source.rstrip(b"\0").endswith(b"\n")  # In UTF-16 a zero byte follows it.


async def _reload(guard: Guard, source: bytes, following: Following) -> bool:
    try:
        await asyncio.to_thread(guard.reload, check=lambda policy: following.vet(policy, source))
    except Exception as error:
        faults = error.faults if isinstance(error, PolicyError) else [describe(error)]
        _report_failure(guard, [str(fault).replace("\n    ", ". ") for fault in faults])
        return False
    fields = {"event": "reloaded", "policy": guard.policy.digest[:12]}
    logger.info("The policy %s and its lock are now in force", fields["policy"], extra={"fields": fields})
    return True


def _report_failure(guard: Guard, faults: list[str]) -> None:
    fields = {"event": "reload_failed", "policy": guard.policy.digest[:12], "faults": faults}
    message = "The edit did not load, so the policy %s stays in force: %s"
    logger.error(message, fields["policy"], printable(" | ".join(faults)), extra={"fields": fields})
