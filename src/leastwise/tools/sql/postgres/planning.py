"""Plan the role for one database's tools."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from leastwise.core.values import listing
from leastwise.policy.plans import Plan, PlannedTool
from leastwise.tools.sql.failures import Unavailable
from leastwise.tools.sql.planning import PlanError, Proposal
from leastwise.tools.sql.postgres.catalog import Catalog, inspecting
from leastwise.tools.sql.postgres.engine import Postgres, databases_of_login, read_url
from leastwise.tools.sql.postgres.planner import Planned, Planner
from leastwise.tools.sql.postgres.reviewing import ROUND_HINT, WAY_ROUND
from leastwise.tools.sql.postgres.script import Script
from leastwise.tools.sql.review import CannotRun, Wants

_LONGEST_NAME = 63


def propose(
    database: str,
    wants: Wants,
    *,
    url: str | None,
    declared: Collection[str],
    admin: str | None,
    role: str | None,
    strict: bool,
) -> Proposal:
    """Without `admin`, it goes by the needs that the policy states, and reads the catalog with the tools' own login."""
    own = None
    with suppress(Unavailable):
        own = read_url(url or "", "its")
    if admin is None and (unstated := [name for name, sql in wants.tools.items() if sql.stated_needs is None]):
        raise PlanError(f"give --admin URL, or state the `needs` of {listing(unstated)} in the policy")
    with inspecting(read_url(url or "", "its") if admin is None else read_url(admin, "the --admin")) as catalog:
        role = role or _role_for(catalog, database, own.user if own else "", is_admin=admin is not None)
        found = dict.fromkeys(wants.tools, Planned(frozenset())) if admin is None else _derived(catalog, role, wants)
        tools = tuple(PlannedTool(name, sql.identity, found[name].needs) for name, sql in wants.tools.items())
        stated = catalog.resolved(need for sql in wants.tools.values() for need in sql.stated_needs or ())
        needs = stated.union(*(tool.needs for tool in tools))
        structure = catalog.structure(role, needs)
        exists = catalog.row("SELECT FROM pg_roles WHERE rolname = %s", role) is not None
        siblings = databases_of_login(own, declared) if own else set()
        used = catalog.spell.name(own.database) if own and own.database else catalog.database
        script = list(Script(catalog, role, exists, needs, structure, siblings, strict, used).lines())
    notes = [f"A tool takes {name}. {ROUND_HINT}" for name in structure if name.startswith(WAY_ROUND)]
    if coded := [name for name, planned in found.items() if planned.runs_code]:
        notes.append(
            f"Functions or triggers run with the role's own rights in {listing(coded)}. Each was tried once, on sample "
            "values. If other values take another branch, add what that branch uses to the tool's `needs`."
        )
    notes += (f"`{name}` may need more, since {doubt}" for name, it in found.items() for doubt in it.doubts)
    plan = Plan(database, Postgres.kind, catalog.release, tools, structure)
    return Proposal(plan, script, notes, role, is_new=not exists, is_in_url=own is not None and own.user == role)


def _role_for(catalog: Catalog, database: str, in_url: str, *, is_admin: bool) -> str:
    """The tools' present login, unless something else plainly relies on it."""
    has_other_duties = any(power.kind in ("attribute", "ownership") for power in catalog.powers(in_url))
    if in_url and not has_other_duties and not (is_admin and in_url == catalog.login):
        return in_url
    return f"leastwise_{re.sub('[^a-z0-9]+', '_', database.lower())}"[:_LONGEST_NAME]


def _derived(catalog: Catalog, role: str, wants: Wants) -> Mapping[str, Planned]:
    with catalog.connection.transaction(force_rollback=True):
        found = Planner(catalog, role).plan(wants.tools)
    if problems := [f"`{name}` cannot run: {it}" for name, it in found.items() if isinstance(it, CannotRun)]:
        raise PlanError(*problems)
    return {name: planned for name, planned in found.items() if isinstance(planned, Planned)}
