"""What a review of a database's login comes to."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from leastwise.core.values import JsonObject
from leastwise.policy.declared.needs import Need
from leastwise.policy.declared.sql import Sql
from leastwise.policy.plans import Plan

type Severity = Literal["excess", "fault", "advice"]

OFF = "off"


class CannotRun(Exception):
    """A tool's SQL would fail under any role."""


class Finding(NamedTuple):
    severity: Severity
    """Excess withholds the database's tools. A fault fails `verify`, and advice only `verify --strict`."""
    problem: str
    fix: tuple[str, ...] = ()
    """SQL for the database's administrator."""
    hint: str = ""


@dataclass
class Review:
    login: str
    release: str
    needs: frozenset[Need] = frozenset()
    grants: list[JsonObject] = field(default_factory=list)
    structure: dict[str, str] = field(default_factory=dict)
    probes: dict[str, list[str]] = field(default_factory=dict)
    """The statements that were tried, by how each ended."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def excess(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "excess"]


@dataclass(frozen=True)
class Wants:
    """A database's tools, and what is on record of their needs."""

    tools: Mapping[str, Sql]
    plan: Plan | None

    def planned(self, tool: str) -> frozenset[Need] | None:
        return self.plan.needs_of(self.tools[tool]) if self.plan else None

    @property
    def unknown(self) -> list[str]:
        """The tools whose needs are neither planned nor stated."""
        return [name for name, sql in self.tools.items() if sql.stated_needs is None and self.planned(name) is None]

    def changes(self, structure: Mapping[str, str], release: str) -> Iterator[Finding]:
        """Whatever is new or different behind the planned tools may reach further than a person reviewed."""
        if self.plan is None:
            return
        hint = "If that was meant, run `leastwise db plan` again and review the lock."
        if self.plan.release != release:
            hint += f" The plan was made on release {self.plan.release}, which may spell it differently."
        for name, digest in sorted(structure.items()):
            before = self.plan.structure.get(name)
            if digest == before or before == OFF:
                continue
            state = "is new" if before is None else "was turned off" if digest == OFF else "has changed"
            yield Finding("excess", f"{name} {state} since the plan", hint=hint)


def digest_of(definition: str) -> str:
    return hashlib.sha256(definition.encode()).hexdigest()[:32]
