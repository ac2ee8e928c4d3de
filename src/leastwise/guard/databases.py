"""A policy's databases, and what is asked of them before any tool runs."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from leastwise.core.values import listing, printable
from leastwise.policy.disk import Disk
from leastwise.policy.faults import Faults
from leastwise.policy.model import Policy
from leastwise.policy.plans import Plan
from leastwise.tools.background import Background
from leastwise.tools.sql.failures import Unavailable
from leastwise.tools.sql.review import Finding, Review, Wants
from leastwise.tools.sql.source import Source

logger = logging.getLogger("leastwise")

HOW_TO_PLAN = "`leastwise db plan --admin URL` prints the SQL for a role that has just what the tools need."

_FINDINGS_SHOWN = 3


def sources_of(policy: Policy, plans: Sequence[Plan], background: Background) -> dict[str, Source]:
    """Those that a tool uses. Nothing is opened yet."""
    names = [name for name in sorted(policy.databases) if policy.sql_tools(name)]
    return {name: Source(policy, name, plans, background) for name in names}


def files_of(sources: Iterable[Source]) -> list[Path]:
    """Read as a file, a SQLite database would give up all that its authorizer keeps back."""
    files = [Path(os.path.realpath(source.file)) for source in sources if source.file]
    return [file.with_name(file.name + suffix) for file in files for suffix in ("", "-wal", "-shm", "-journal")]


def check_apart(sources: Iterable[Source], disk: Disk, faults: Faults) -> None:
    for source in sources:
        if source.file and disk.is_reserved(os.path.realpath(source.file)):
            message = f"the database `{source.settings.name}` is where Leastwise keeps its own state"
            faults.add(source.settings.line, message, "Give the tools a file of their own.")


def refuse_excess(sources: Iterable[Source], faults: Faults) -> None:
    """A database that is down does not stop the start. Its tools wait until it can be reviewed."""
    for source in sources:
        name, line = source.settings.name, source.settings.line
        try:
            review = source.review()
        except Unavailable:
            continue
        if excess := review.excess:
            problems = "; ".join(finding.problem for finding in excess[:_FINDINGS_SHOWN])
            more = f"; and {len(excess) - _FINDINGS_SHOWN} more" * (len(excess) > _FINDINGS_SHOWN)
            headline = _headline(name, review, source.wants)
            faults.add(line, f"{headline}: {problems}{more}", _remedy(excess, source.wants))
            continue
        for finding in review.findings:
            if finding.severity == "fault":
                logger.warning("In the database `%s`, %s.", name, printable(finding.problem))
    faults.raise_if_any()


def _headline(name: str, review: Review, wants: Wants) -> str:
    if wants.unknown:
        return f"{unplanned(wants)}, so nothing accounts for what the login of `{name}` holds"
    if set(review.excess) <= set(wants.changes(review.structure, review.release)):
        return f"the database `{name}` is not as it was planned"
    return f"the login of `{name}` can reach more than its tools need"


def _remedy(excess: list[Finding], wants: Wants) -> str:
    if wants.unknown:
        return HOW_TO_PLAN
    if not excess[0].fix:
        return excess[0].hint
    if excess[1:]:
        return f"{HOW_TO_PLAN} `leastwise verify` shows how to take each of these away."
    return f"{HOW_TO_PLAN} Or, if nothing else uses this login: {' '.join(excess[0].fix)}"


def unplanned(wants: Wants) -> str:
    names = listing(wants.unknown, 5)
    return f"the SQL of {names} is new or has changed since the plan" if wants.plan else f"no plan covers {names}"
