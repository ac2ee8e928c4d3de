"""`leastwise serve`"""

import gc
import logging
import secrets

from leastwise.cli.options import Commands, Options, add_caller, add_command, open_session
from leastwise.core.bounds import RecordId
from leastwise.core.caller import Caller
from leastwise.gateway import signals, streams
from leastwise.policy.faults import Faults
from leastwise.policy.lockfile import read_lock
from leastwise.policy.model import OnServer, Policy
from leastwise.tools.launch import check_variables

_ALLOCATIONS_PER_COLLECTION = 20_000


def register(commands: Commands) -> None:
    summary = "Serve one caller's tools to an MCP client over stdio.\nThe client starts this command."
    example = "claude mcp add shop -- leastwise serve --policy /srv/shop/leastwise.yaml --as c1 --role support"
    add_caller(add_command(commands, "serve", summary, example, run, json=False))


def run(options: Options) -> int:
    # First, because importing a tool may print.
    descriptors = streams.claim()
    logging.getLogger("leastwise.servers").setLevel(logging.INFO)
    signals.exit_on_signal()
    with open_session(options, f"stdio-{secrets.token_hex(8)}") as (guard, session):
        may_hold = _may_hold(guard.policy, session.caller, options.agent)
        _refuse_to_start_half_set_up(guard.policy, may_hold, Faults(options.policy))
        from leastwise.gateway.stdio import serve

        # What is loaded by now stays, so the collector need not walk it again and again.
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        guard.background.run(serve(session, descriptors))
        signals.begin_to_stop()
    return 0


def _may_hold(policy: Policy, caller: Caller, agent: str | None) -> list[str]:
    """Now, or once a grant is made."""
    roles = [policy.roles[name] for name in caller.roles if name in policy.roles]
    offered = policy.tools if policy.agents is None else policy.agents.get(agent or "", ())
    return [tool for tool in offered if any(role.may_hold(tool) for role in roles)]


def _refuse_to_start_half_set_up(policy: Policy, held: list[str], faults: Faults) -> None:
    """A client shows that a server failed to start, but rarely shows its log."""
    lock = read_lock(policy.lock_path)
    for tool in (policy.tools[name] for name in {*held, *_loaders_for(held, policy)}):
        if isinstance(tool.backend, OnServer):
            check_variables(policy.servers[tool.backend.server], faults)
            if tool.backend not in lock:
                faults.add(tool.line, f"`{tool.name}` is not in the lock", "Run `leastwise lock`.")
    faults.raise_if_any()


def _loaders_for(tools: list[str], policy: Policy) -> list[str]:
    clauses = (clause for name in tools for rule in policy.rules(name) for clause in rule.clauses)
    bounds = (bound for clause in clauses for constraint in clause.constraints for bound in constraint.bounds)
    kinds = {bound.kind for bound in bounds if isinstance(bound, RecordId)}
    return [lookup.tool for kind in kinds if (lookup := policy.records[kind].lookup)]
