"""Record what each tool's SQL needs of a SQLite file, so that the authorizer allows that and no more from now on."""

from pathlib import Path

from leastwise.core.values import printable, to_json
from leastwise.policy.declared.needs import as_document
from leastwise.policy.plans import Plan, PlannedTool
from leastwise.tools.sql.planning import PlanError, Proposal
from leastwise.tools.sql.review import CannotRun, Wants
from leastwise.tools.sql.sqlite.engine import RELEASE, Sqlite, surveying


def propose(database: str, path: Path, wants: Wants) -> Proposal:
    tools, problems = [], []
    with surveying(path) as survey:
        for name, sql in wants.tools.items():
            try:
                tools.append(PlannedTool(name, sql.identity, survey.needs_of(sql)))
            except CannotRun as error:
                problems.append(f"`{name}` cannot run: {error}")
    if problems:
        raise PlanError(*problems)
    script = ["-- SQLite has no roles, so there is nothing to apply. Its authorizer allows each tool only this:"]
    script += [f"--   {tool.name}: {printable(to_json(as_document(tool.needs)))}" for tool in tools]
    return Proposal(Plan(database, Sqlite.kind, RELEASE, tuple(tools), survey.structure), script)
