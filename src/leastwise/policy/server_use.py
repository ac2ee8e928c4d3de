"""Which of the servers' tools run with a role's credentials."""

from collections.abc import Mapping

from leastwise.policy.coherence import kinds_named
from leastwise.policy.model import OnServer, PolicyTool, RecordKind, Role


def server_tools_used(role: Role, tools: Mapping[str, PolicyTool], records: Mapping[str, RecordKind]) -> set[OnServer]:
    """Those that it may hold, and those that load the records which its calls name."""
    held = role.tools | role.grantable
    rules = (rule for name in held for rule in (tools[name].rule, *role.narrow.get(name, ())))
    kinds = {kind for rule in rules for clause in rule.clauses for kind in kinds_named(clause)}
    loaders = {kind.lookup.tool for kind in records.values() if kind.lookup and kind.name in kinds}
    backends = (tools[name].backend for name in held | loaders if name in tools)
    return {backend for backend in backends if isinstance(backend, OnServer)}
