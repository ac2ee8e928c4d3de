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
        needs = ((name, sql, plan.needs_of(sql)) for name, sql in policy.sql_tools(plan.database).items())
        if tools := tuple(PlannedTool(name, sql.identity, found) for name, sql, found in needs if found is not None):
            kept.append(replace(plan, tools=tools))
    return kept
