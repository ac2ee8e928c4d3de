"""Write the lock from what each server and function says today."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from leastwise.core.values import JsonObject
from leastwise.guard import sources
from leastwise.policy.faults import Faults, suggest
from leastwise.policy.fit import fit
from leastwise.policy.lockfile import Lock, read_lock, same_definition, write_lock
from leastwise.policy.model import Backend, FromHost, OnServer, Policy
from leastwise.store.database import Database
from leastwise.tools.background import Background
from leastwise.tools.in_process import Code
from leastwise.tools.launch import check_variables
from leastwise.tools.servers import Catalogue, Upstream


class LockError(Exception):
    """The lock was left as it was, because a server could not be asked or the file could not be written."""


@dataclass(frozen=True)
class Locked:
    """What locking did, by the policy's names for its tools."""

    added: list[str]
    changed: list[str]
    unchanged: list[str]
    left_to_host: list[str]


def lock(policy: Policy, code: Mapping[str, Code], faults: Faults, database: Database) -> Locked:
    servers = sorted({tool.backend.server for tool in policy.tools.values() if isinstance(tool.backend, OnServer)})
    for name in servers:
        check_variables(policy.servers[name], faults)
    before = read_lock(policy.lock_path, replacing=True)
    # The command line cannot see the tools that a host gives, so it keeps what the host recorded.
    backends = {tool.backend for tool in policy.tools.values()}
    after: dict[Backend, JsonObject] = {b: d for b, d in before.items() if isinstance(b, FromHost) and b in backends}
    after |= {b: found.definition.listing for name, found in code.items() if (b := policy.tools[name].backend)}
    if not faults.found:
        after |= _server_tools(policy, _ask(policy, servers), faults)
    fit(policy, sources.definitions(policy, after, code), faults)
    faults.raise_if_any()
    # Some servers order their keys anew on each run, which must not show as a change to review.
    after |= {b: before[b] for b in after.keys() & before.keys() if same_definition(before[b], after[b])}
    try:
        write_lock(policy.lock_path, after)
    except OSError as error:
        raise LockError(f"cannot write {policy.lock_path}: {error.strerror}") from error
    return _summary(policy, before, after)


def _ask(policy: Policy, servers: list[str]) -> dict[str, dict[str, JsonObject]]:
    background = Background()

    async def ask_all() -> list[object]:
        upstreams = (Upstream(policy.servers[name], policy.folder, background) for name in servers)
        return await asyncio.gather(*(upstream.catalogue() for upstream in upstreams), return_exceptions=True)

    try:
        answers = background.run(ask_all()) if servers else []
    finally:
        background.close()
    if failures := [str(answer) for answer in answers if not isinstance(answer, Catalogue)]:
        raise LockError("; ".join(failures))
    return {name: a.tools for name, a in zip(servers, answers, strict=True) if isinstance(a, Catalogue)}


def _server_tools(policy: Policy, offered: dict[str, dict[str, JsonObject]], faults: Faults) -> Lock:
    found: dict[Backend, JsonObject] = {}
    for tool in policy.tools.values():
        if isinstance(backend := tool.backend, OnServer):
            if backend.name in offered[backend.server]:
                found[backend] = offered[backend.server][backend.name]
            else:
                hint = suggest(backend.name, offered[backend.server], "It offers no tools.")
                faults.add(tool.line, f"the server `{backend.server}` has no tool `{backend.name}`", hint)
    return found


def _summary(policy: Policy, before: Lock, after: Lock) -> Locked:
    summary = Locked([], [], [], [])
    for name, tool in sorted(policy.tools.items()):
        if tool.backend is None or tool.backend not in after:
            summary.left_to_host.append(name)
        elif tool.backend not in before:
            summary.added.append(name)
        else:
            same = same_definition(before[tool.backend], after[tool.backend])
            (summary.unchanged if same else summary.changed).append(name)
    return summary
