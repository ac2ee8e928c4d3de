"""`leastwise serve`"""

import logging
import signal
import sys

from leastwise.cli.options import Commands, Options, add_caller, add_command, open_session
from leastwise.gateway import streams
from leastwise.policy.faults import Faults
from leastwise.policy.lockfile import read_lock
from leastwise.policy.model import OnServer, Policy
from leastwise.tools.launch import check_variables


def register(commands: Commands) -> None:
    summary = "Serve one caller's tools to an MCP client over stdio.\nThe client starts this command."
    example = "claude mcp add shop -- leastwise serve --policy /srv/shop/leastwise.yaml --as c1 --role support"
    add_caller(add_command(commands, "serve", summary, example, run, json=False))


def run(options: Options) -> int:
    # First, because importing a tool may print.
    descriptors = streams.claim()
    logging.getLogger("leastwise.servers").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with open_session(options) as (guard, session):
        _refuse_to_start_half_set_up(guard.policy, session.held, Faults(options.policy))
        from leastwise.gateway.stdio import serve

        guard.background.run(serve(session, descriptors))
    return 0


def _refuse_to_start_half_set_up(policy: Policy, held: list[str], faults: Faults) -> None:
    """A client shows that a server failed to start, but rarely shows its log."""
    lock = read_lock(policy.lock_path)
    loaders = [kind.lookup.tool for kind in policy.records.values() if kind.lookup]
    for tool in (policy.tools[name] for name in {*held, *loaders}):
        if isinstance(tool.backend, OnServer):
            if tool.name in held:
                check_variables(policy.servers[tool.backend.server], faults)
            if tool.backend not in lock:
                faults.add(tool.line, f"`{tool.name}` is not in the lock", "Run `leastwise lock`.")
    faults.raise_if_any()
