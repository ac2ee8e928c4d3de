"""What a session holds: its roles' tools, within its agent's and its own `only`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from leastwise.core.definitions import Definition
from leastwise.core.rules import Held, Layer, routes_of
from leastwise.core.selectors import Selector
from leastwise.policy.faults import suggest
from leastwise.policy.model import Policy

_REMEMBERED = 256


class Holdings:
    """Compiles a tool once for each combination of roles that holds it, when it is first asked for."""

    def __init__(self, policy: Policy, definitions: Mapping[str, Definition]) -> None:
        self._policy = policy
        self._definitions = definitions
        self._compiled = lru_cache(_REMEMBERED * 64)(self._compile)
        self._held = lru_cache(_REMEMBERED)(self._hold)
        self.secrets: Mapping[str, tuple[Selector, ...]] = {
            tool: tuple({m.selector for rule in policy.rules(tool) for m in rule.mentions if m.secret})
            for tool in policy.tools
        }

    def of(self, roles: Iterable[str], agent: str | None, only: tuple[str, ...] | None) -> Mapping[str, Held]:
        return self._held(tuple(role for role in roles if role in self._policy.roles), agent, only)

    def _hold(self, roles: tuple[str, ...], agent: str | None, only: tuple[str, ...] | None) -> Mapping[str, Held]:
        policy = self._policy
        names = set(policy.tools)
        if policy.agents is not None:
            if agent is None or agent not in policy.agents:
                problem = "a session must name its agent" if agent is None else f"there is no agent `{agent}`"
                raise ValueError(f"Under this policy {problem}. {suggest(agent or '', policy.agents)}")
            names &= policy.agents[agent]
        if only is not None:
            if unknown := [name for name in only if name not in policy.groups]:
                raise ValueError(f"The policy has no tool `{unknown[0]}`. {suggest(unknown[0], policy.groups)}")
            names &= {tool for name in only for tool in policy.groups[name]}
        holders = {name: tuple(role for role in roles if name in policy.roles[role].tools) for name in sorted(names)}
        return {name: self._compiled(name, own) for name, own in holders.items() if own}

    def _compile(self, name: str, roles: tuple[str, ...]) -> Held:
        policy, tool = self._policy, self._policy.tools[name]
        definition = self._definitions[name]
        arguments = definition.arguments
        routes = []
        for role in map(policy.roles.__getitem__, roles):
            layers = [rule.layer for rule in policy.rules_for(name, role)]
            routes += routes_of(
                role.name, role.ownership, [_with_rows_of(layers[0], layer) for layer in layers], arguments
            )
        if len(routes) > 1:
            routes.sort(key=lambda route: route.preference())
        bounded = {constraint.selector[0] for route in routes for constraint in route.constraints}
        nullable = [n for n, shape in arguments.properties.items() if n in bounded and shape.keyword("default") is None]
        return Held(name, tool.effect, tool.line, definition, tuple(routes), tuple(nullable))


def _with_rows_of(own: Layer, layer: Layer) -> Layer:
    """A role that narrows a result need not say again where its rows are."""
    if own.cut and layer.cut and not layer.cut.rows:
        return replace(layer, cut=replace(layer.cut, rows=own.cut.rows))
    return layer
