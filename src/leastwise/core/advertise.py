"""The schemas that the model sees. They describe the rules as well as JSON Schema can, and never decide."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from leastwise.core.bounds import note
from leastwise.core.constraints import Constraint, Total
from leastwise.core.cuts import TEXT_WRAPPERS, Tree
from leastwise.core.folders import Under
from leastwise.core.rules import Held, Route
from leastwise.core.schema_edits import Editor, type_keyword, with_pointers_in_definitions, without_unused_definitions
from leastwise.core.selectors import Selector, spell
from leastwise.core.shapes import ALL_TYPES, UNIONS, UNSTATED_DEFAULT, Shape
from leastwise.core.values import MISSING, JsonObject, to_json
from leastwise.core.world import Scope

_DEPTH_DESCRIBED = 6
# An outline may always have this many places. A larger schema may have one for every few of its bytes.
_PLACES_DESCRIBED, _BYTES_PER_PLACE = 200, 4
_HOLDS_FIELDS = frozenset({"object", "array", "null"})

# These may name a bound field, or count it, and the model has no way to send it.
_ABOUT_SEVERAL_FIELDS = (
    *("dependentRequired", "dependentSchemas", "dependencies", "if", "then", "else", "not"),
    *("minProperties", "examples"),
)


def input_schema(held: Held, scope: Scope) -> JsonObject:
    own = with_pointers_in_definitions(held.definition.input_schema)
    editor = Editor(own)
    base = _as_one_object(editor.opened(own), Shape.of(own))
    if any(route.binds for route in held.routes):
        base = _without(base, _ABOUT_SEVERAL_FIELDS)
    schemas = [_for_route(editor, base, route, scope) for route in held.routes]
    variants: dict[str, list[Any]] = {}
    for name, node in (item for schema in schemas for item in schema.get("properties", {}).items()):
        variants.setdefault(name, []).append(node)
    properties = {name: _either(nodes, base["properties"].get(name)) for name, nodes in variants.items()}
    required = [name for name in properties if all(name in schema.get("required", ()) for schema in schemas)]
    joined = _without(base, ("required", "patternProperties"))
    joined |= {"type": "object", "properties": properties, "additionalProperties": False}
    advertised: JsonObject = _copy(without_unused_definitions(joined | ({"required": required} if required else {})))
    return advertised


def _copy(node: Any) -> Any:
    """Without our own marks: some model APIs refuse a keyword that they do not know."""
    if isinstance(node, dict):
        return {key: _copy(item) for key, item in node.items() if key != UNSTATED_DEFAULT}
    return [_copy(item) for item in node] if isinstance(node, list) else node


def _either(nodes: Iterable[Any], unbounded: Any = MISSING) -> Any:
    distinct = list({to_json(node): node for node in nodes}.values())
    return unbounded if unbounded in distinct else distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _as_one_object(schema: JsonObject, shape: Shape) -> JsonObject:
    """Model APIs refuse a union at the top, so its branches are joined argument by argument, as routes are."""
    of_branches = {name: _either(child.nodes) for name, child in shape.properties.items()}
    properties = of_branches | schema.get("properties", {})
    return _without(schema, UNIONS) | {"properties": properties, "required": sorted(shape.required)}


def _without(schema: JsonObject, keywords: tuple[str, ...]) -> JsonObject:
    return {key: value for key, value in schema.items() if key not in keywords}


def _for_route(editor: Editor, schema: JsonObject, route: Route, scope: Scope) -> JsonObject:
    for constraint in route.checks.ordered:
        if isinstance(constraint, Total):
            schema = editor.at(schema, constraint.selector[:1], partial(_describe_total, constraint))
            continue
        types = ALL_TYPES.intersection(*(bound.types for bound in constraint.bounds))
        schema = editor.at(schema, constraint.selector, partial(_describe, constraint, scope), types)
        for parent, name in _fields_on(constraint.selector, constraint.anchor) if not constraint.optional else ():
            schema = editor.at(schema, parent, partial(_require, name))
    for bind in route.binds:
        schema = editor.at(schema, bind.selector[:-1], partial(_omit, str(bind.selector[-1])))
    return schema


def _fields_on(selector: Selector, anchor: int) -> list[tuple[Selector, str]]:
    return [(selector[:at], step) for at, step in enumerate(selector) if at >= anchor and isinstance(step, str)]


def _describe(constraint: Constraint, scope: Scope, schema: JsonObject) -> None:
    checkable = [bound for bound in constraint.bounds if not bound.reads_records]
    default = schema.get("default")
    if type(default) is str and any(isinstance(bound, Under) for bound in checkable):
        with suppress(OSError, ValueError):
            default = scope.files.resolve(default)
    if default is None or any(bound.check(default, scope) for bound in checkable):
        schema.pop("default", None)
    for bound in constraint.bounds:
        bound.advertise(schema, scope)


def _describe_total(total: Total, schema: JsonObject) -> None:
    for bound in total.bounds:
        note(schema, f"the total of {spell(total.selector)} {bound.demand}")


def _require(name: str, parent: JsonObject) -> None:
    field = parent.get("properties", {}).get(name)
    if isinstance(field, dict) and field.get("default") is None and name not in parent.get("required", ()):
        parent["required"] = [*parent.get("required", ()), name]


def _omit(name: str, parent: JsonObject) -> None:
    parent["properties"] = {key: node for key, node in parent.get("properties", {}).items() if key != name}
    parent["required"] = [key for key in parent.get("required", ()) if key != name]
    for keyword in _ABOUT_SEVERAL_FIELDS:
        parent.pop(keyword, None)
    if isinstance(parent.get("default"), dict):
        parent["default"] = _without(parent["default"], (name,))
    if "anyOf" in parent:
        parent["anyOf"] = [dict(branch) if isinstance(branch, dict) else {} for branch in parent["anyOf"]]
        for branch in parent["anyOf"]:
            _omit(name, branch)


def output_schema(held: Held) -> JsonObject | None:
    """The tool's own promise if nothing is cut. Otherwise a looser one that every cut result still fits."""
    promised: JsonObject | None = held.definition.listing.get("outputSchema")
    if promised is None or not any(route.cuts for route in held.routes):
        return deepcopy(promised)
    shape = Shape.of(promised)
    levels = _levels_within(shape, max(_PLACES_DESCRIBED, len(to_json(promised)) // _BYTES_PER_PLACE))
    if wraps_text(shape):
        # The rule cuts the text inside the wrapper, or the wrapper itself if the reply's text differs from it.
        return deepcopy(_without(_outline(shape, [], levels), ("required",)))
    schema: JsonObject = _either(_outline(shape, _trees(route, shape), levels) for route in held.routes)
    return deepcopy({"type": "object", **schema} if shape.types == {"object"} else schema)


def annotations(held: Held) -> JsonObject:
    """MCP's hints. Where the policy's `effect` says something, it outranks the server's own claim."""
    claimed = held.definition.listing.get("annotations")
    claimed = claimed if isinstance(claimed, dict) else {}
    hints = {key: value for key, value in claimed.items() if type(value) is (str if key == "title" else bool)}
    hints["readOnlyHint"] = held.effect == "read"
    return hints | ({"destructiveHint": True} if held.effect == "delete" else {})


def wraps_text(shape: Shape) -> bool:
    names = list(shape.properties)
    return len(names) == 1 and names[0] in TEXT_WRAPPERS and shape.properties[names[0]].types == {"string"}


def _trees(route: Route, shape: Shape) -> list[Tree]:
    return [cut.placed(shape.properties).tree for cut in route.cuts]


def _levels_within(root: Shape, places: int) -> int:
    """How deep an outline can go. Written out, a schema that refers to itself multiplies with each level."""
    level = Counter([root])
    for depth in range(_DEPTH_DESCRIBED):
        below: Counter[Shape] = Counter()
        for shape, times in level.items():
            for child in (*shape.properties.values(), *([shape.items] if _is_list(shape) else ())):
                below[child] += times
        level, places = below, places - below.total()
        if places < 0:
            return depth
    return _DEPTH_DESCRIBED


def _is_list(shape: Shape) -> bool:
    return "array" in shape.types and shape.types != ALL_TYPES


def _outline(shape: Shape, trees: list[Tree], levels: int) -> JsonObject:
    """Names, types and descriptions. Counts, lengths and patterns are left out: a cut may break them."""
    choosing = [tree for tree in trees if tree is not None]
    schema: JsonObject = {} if shape.types in (ALL_TYPES, frozenset()) else {"type": type_keyword(shape.types)}
    if isinstance(description := shape.keyword("description"), str):
        schema["description"] = description
    if not levels:
        return schema
    if _is_list(shape):
        schema["items"] = _outline(shape.items, trees, levels - 1)
    for name, child in shape.properties.items():
        if all(name in tree or "*" in tree for tree in choosing):
            below = [tree[name] if name in tree else tree["*"] for tree in choosing]
            schema.setdefault("properties", {})[name] = _outline(child, below, levels - 1)
            if name in shape.required and (not any(below) or child.types <= _HOLDS_FIELDS):
                schema.setdefault("required", []).append(name)
    return schema
