"""The arguments of a declared tool. Its `args` are its whole schema."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain

from leastwise.core.definitions import Definition
from leastwise.core.selectors import Trail
from leastwise.core.values import JSON_TYPES, JsonObject, shorten
from leastwise.policy.faults import suggest
from leastwise.policy.reader import Reader
from leastwise.policy.yaml_nodes import Node

NAME = r"[A-Za-z_][A-Za-z0-9_]*"

_IMPLIED_TYPES = {
    **dict.fromkeys(("choices", "matches", "under", "hosts", "domains"), "string"),
    "each": "array",
    "fields": "object",
}

type Complaint = tuple[Trail, str]


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    item_type: str | None
    may_be_absent: bool
    choices: frozendict[str, str]
    """The fixed text that each value stands for."""
    listed: tuple[object, ...]
    """The values that the policy spells out in `one_of`."""
    line: int = field(compare=False, repr=False)


@dataclass(frozen=True)
class Declared:
    parameters: frozendict[str, Parameter]
    schema: JsonObject = field(compare=False, repr=False)
    digest: str = field(default="", kw_only=True)
    """Of the keys that may hold a credential, so that an approval is bound to them though they are never shown."""

    def definition(self, name: str) -> Definition:
        return Definition({"name": name, "inputSchema": self.schema}, self.complaint)

    def complaint(self, arguments: JsonObject) -> Complaint | None:
        """Why these arguments could not go in their slots. It is asked before anything is approved or spent."""
        return next((((name,), "it holds a NUL character") for name in arguments if _has_nul(arguments[name])), None)


def _has_nul(value: object) -> bool:
    return any(map(_has_nul, value)) if type(value) is list else type(value) is str and "\0" in value


class ParameterReader:
    """It reads rules that were found sound, so each key already has the right form."""

    def __init__(self, read: Reader, tool: str, args: Node | None) -> None:
        self._read = read
        self._tool = tool
        self._alternatives = [node.value for node in read.alternatives(args)] if args else []
        self._used: set[str] = set()
        names = dict.fromkeys(name for rules in self._alternatives for name in rules if "." not in name)
        described = {name: self._described(name) for name in names}
        self.parameters = frozendict({name: parameter for name, (parameter, _) in described.items()})
        self.schema: JsonObject = {
            "type": "object",
            "properties": {name: schema for name, (_, schema) in described.items()},
            "required": [name for name, parameter in self.parameters.items() if not parameter.may_be_absent],
        }

    def use(self, name: str, written: str, line: int, otherwise: str = "") -> Parameter | None:
        """The parameter that a slot names."""
        self._used.add(name)
        if name not in self.parameters:
            near = suggest(name, self.parameters.keys() - self._used, "")
            hint = near if near.startswith("Did") else f"Declare it under `args`, as in `{name}: {{type: string}}`."
            self._read.faults.add(
                line, f"`{written}` is not an argument of `{self._tool}`", f"{hint} {otherwise}".strip()
            )
        return self.parameters.get(name)

    def check_all_are_used(self, spelling: str, more: str = "") -> None:
        """`spelling` is how a slot is written, with `NAME` for its name."""
        if not self._used <= self.parameters.keys():
            return  # The slot that is already at fault may be a misspelling of the unused one.
        for name in self.parameters.keys() - self._used:
            hint = f"Write `{spelling.replace('NAME', name)}` where its value belongs, or remove it. {more}".strip()
            self._read.faults.add(self.parameters[name].line, f"`{self._tool}` never uses `{name}`", hint)

    def _described(self, name: str) -> tuple[Parameter, JsonObject]:
        nodes = [rules[name] for rules in self._alternatives if name in rules]
        rule, line = _merged(nodes), nodes[0].line
        if not re.fullmatch(NAME, name):
            self._read.faults.add(line, f"`{shorten(name)}` cannot name an argument", "Use letters, digits and `_`.")
        schema = self._schema(name, nodes)
        choices = self._choices(rule["choices"]) if "choices" in rule else {}
        lists = [_listed(node.value.get("each", node).value) for node in nodes]
        parameter = Parameter(
            name=name,
            type=schema["type"],
            item_type=schema.get("items", {}).get("type"),
            may_be_absent=not (_is_always_sent(nodes, self._alternatives) or "default" in rule),
            choices=frozendict(choices),
            listed=tuple(chain(*lists)) if len(lists) == len(self._alternatives) and all(lists) else (),
            line=line,
        )
        return parameter, schema | ({"enum": list(choices)} if choices else {})

    def _schema(self, name: str, nodes: list[Node]) -> JsonObject:
        rule = _merged(nodes)
        kind = rule["type"].written if "type" in rule else _implied_type(rule)
        if kind is None:
            hint = "Add `type:` with one of string, integer, number, boolean, array or object."
            self._read.faults.add(nodes[0].line, f"`{name}` of `{self._tool}` has no `type`", hint)
        elif kind == "array" and "each" not in rule:
            hint = "Say what its items are, as in `each: {type: integer}`."
            self._read.faults.add(nodes[0].line, f"the list `{name}` of `{self._tool}` has no `each`", hint)
        elif kind == "array":
            return {"type": kind, "items": self._schema(f"{name}[]", _inside(nodes, "each"))}
        elif kind == "object" and "fields" in rule:
            return self._object(name, [node.value for node in _inside(nodes, "fields")])
        return {"type": kind or "string"}

    def _object(self, name: str, alternatives: list[dict[str, Node]]) -> JsonObject:
        rules = {key: [it[key] for it in alternatives if key in it] for fields in alternatives for key in fields}
        return {
            "type": "object",
            "properties": {key: self._schema(f"{name}.{key}", nodes) for key, nodes in rules.items()},
            "required": [key for key, nodes in rules.items() if _is_always_sent(nodes, alternatives)],
        }

    def _choices(self, node: Node) -> dict[str, str]:
        entries = self._read.entries(node, "`choices`")
        if node.value == {}:
            self._read.faults.add(node.line, "`choices` is empty", "Write it like {newest: placed DESC}.")
        return {
            value: self._read.text(text, f"the text for `{shorten(value)}`") or "" for value, text in entries.items()
        }


def _merged(nodes: Iterable[Node]) -> dict[str, Node]:
    return {key: value for node in nodes for key, value in node.value.items()}


def _inside(nodes: Iterable[Node], key: str) -> list[Node]:
    return [node.value[key] for node in nodes if key in node.value]


def _is_always_sent(nodes: list[Node], alternatives: Collection[object]) -> bool:
    return len(nodes) == len(alternatives) and not any(flag.value for flag in _inside(nodes, "optional"))


def _listed(rule: Mapping[str, Node]) -> list[object]:
    items = rule["one_of"].value if "one_of" in rule else None
    return [item.value for item in items] if isinstance(items, list) else []


def _implied_type(rule: Mapping[str, Node]) -> str | None:
    if implied := next((kind for key, kind in _IMPLIED_TYPES.items() if key in rule), None):
        return implied
    examples = [rule["bind"].value] if "bind" in rule else _listed(rule)
    kinds = {JSON_TYPES[type(example)] for example in examples}
    return "number" if kinds == {"integer", "number"} else kinds.pop() if len(kinds) == 1 else None
