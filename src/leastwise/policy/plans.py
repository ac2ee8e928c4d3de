"""What `leastwise db plan` found, as the lock keeps it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from leastwise.core.values import JsonObject
from leastwise.policy.declared.needs import Need
from leastwise.policy.declared.sql import Sql
from leastwise.policy.model import Policy


@dataclass(frozen=True)
class PlannedTool:
    name: str
    """For a reviewer. A tool finds its needs by its `identity`, so an edit to the SQL leaves it with none."""
    identity: JsonObject
    needs: frozenset[Need]


@dataclass(frozen=True)
class Plan:
    database: str
    engine: str
    release: str
    tools: tuple[PlannedTool, ...]
    structure: Mapping[str, str]
    """A digest of each view, trigger, rule and policy that stood behind those needs."""

    def needs_of(self, sql: Sql) -> frozenset[Need] | None:
        identity = sql.identity
        return next((tool.needs for tool in self.tools if tool.identity == identity), None)


def plan_for(plans: Iterable[Plan], database: str, engine: str) -> Plan | None:
    return next((plan for plan in plans if (plan.database, plan.engine) == (database, engine)), None)


def still_used(plans: Iterable[Plan], policy: Policy) -> list[Plan]:
    kept = []
    for plan in plans:
        used = policy.sql_tools(plan.database)
        identities = [sql.identity for sql in used.values()]
        # One whose SQL was edited stays too, in case the edit is undone.
        if tools := tuple(tool for tool in plan.tools if tool.name in used or tool.identity in identities):
            kept.append(replace(plan, tools=tools))
    return kept
