"""Change one place in a JSON Schema, leaving the original and every other user of its `$ref`s as they were."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from leastwise.core.selectors import Selector, Step
from leastwise.core.shapes import ALL_TYPES, NUMBERS, UNIONS, Document
from leastwise.core.values import JsonObject

type Edit = Callable[[JsonObject], None]

_OBJECT, _ARRAY = frozenset({"object"}), frozenset({"array"})
_DEFINITIONS = ("$defs", "definitions")


class Editor:
    def __init__(self, schema: JsonObject) -> None:
        self._document = Document(schema)

    def opened(self, node: Any) -> JsonObject:
        """A copy that can be edited, with what `$ref` and `allOf` add folded in."""
        merged: JsonObject = {}
        for part in reversed(self._document.conjuncts(node)):
            required = list(dict.fromkeys([*merged.get("required", ()), *part.get("required", ())]))
            properties = {**merged.get("properties", {}), **part.get("properties", {})}
            merged |= part
            merged |= {"required": required} if required else {}
            merged |= {"properties": properties} if properties else {}
        merged.pop("$ref", None)
        merged.pop("allOf", None)
        # Two patterns cannot share one keyword, so the further ones stay where they were.
        patterns = [part["pattern"] for part in self._document.conjuncts(node) if "pattern" in part]
        return merged | ({"allOf": [{"pattern": p} for p in patterns[1:]]} if patterns[1:] else {})

    def restricted(self, node: Any, types: frozenset[str]) -> JsonObject:
        """An opened copy that admits only these types. A union with one branch left becomes that branch."""
        schema = self.opened(node)
        admitted = self._document.types(node) & types
        for key in UNIONS:
            if key in schema:
                schema.pop("discriminator", None)  # It names the branches as they were before any edit.
                branches = [b for b in schema.pop(key) if self._document.types(b) & types]
                if len(branches) == 1:
                    schema = self.opened(branches[0]) | schema
                elif branches:
                    schema["anyOf"] = branches
        if "anyOf" not in schema and admitted and admitted != ALL_TYPES:
            schema["type"] = type_keyword(admitted)
        if "enum" in schema and "null" not in types:
            schema["enum"] = [choice for choice in schema["enum"] if choice is not None]
        return schema

    def at(self, node: Any, selector: Selector, edit: Edit, types: frozenset[str] = ALL_TYPES) -> JsonObject:
        """A copy of `node` in which `edit` has changed the schema at `selector`."""
        if not selector:
            schema = self.restricted(node, types) if types != ALL_TYPES else self.opened(node)
            edit(schema)
            return schema
        step, rest = selector[0], selector[1:]
        if step is Step.THROUGH:
            containers = self._document.types(node) & (_OBJECT | _ARRAY)
            if containers == _OBJECT | _ARRAY:
                return self.opened(node)
            return self.at(node, (Step.EACH, *rest) if containers == _ARRAY else rest, edit, types)
        schema = self.restricted(node, _ARRAY if step is Step.EACH else _OBJECT)
        if isinstance(step, str) and "anyOf" in schema and step not in schema.get("properties", {}):
            schema["anyOf"] = [self.at(branch, selector, edit, types) for branch in schema["anyOf"]]
        elif isinstance(step, str):
            properties = schema.get("properties", {})
            schema["properties"] = {**properties, step: self.at(properties.get(step, {}), rest, edit, types)}
        elif not isinstance(schema.get("items"), list):
            schema["items"] = self.at(schema.get("items", {}), rest, edit, types)
        return schema


def with_pointers_in_definitions(schema: JsonObject) -> JsonObject:
    """A `$ref` such as `#/properties/source` would follow that argument's edits, so it gets a copy of its own."""
    pointers = sorted({ref for ref in references(schema) if _is_pointer(ref) and _definition(ref) is None})
    if not pointers:
        return schema
    document, stem = Document(schema), "shared"
    while any(name.startswith(stem) for name in schema.get("$defs", ())):
        stem += "_"
    names = {pointer: f"{stem}{at}" for at, pointer in enumerate(pointers, 1)}
    root = {key: value for key, value in schema.items() if key not in (*_DEFINITIONS, "$schema", "$id")}
    copies = {name: root if pointer == "#" else document.target(pointer) for pointer, name in names.items()}

    def repointed(node: Any) -> Any:
        if not isinstance(node, dict):
            return [repointed(item) for item in node] if isinstance(node, list) else node
        moved = {"$ref": f"#/$defs/{names[node['$ref']]}"} if node.get("$ref") in pointers else {}
        return {key: repointed(item) for key, item in node.items()} | moved

    result: JsonObject = repointed(schema | {"$defs": schema.get("$defs", {}) | copies})
    return result


def without_unused_definitions(schema: JsonObject) -> JsonObject:
    """A definition that was folded in and edited would otherwise still show the fields that are bound."""
    kept = {key: value for key, value in schema.items() if key not in _DEFINITIONS}
    waiting = list(references(kept))
    for reference in waiting:
        if (place := _definition(reference)) is None:
            return schema  # It names an anchor or an id, which any definition may hold.
        key, name = place
        if name in schema.get(key, ()) and name not in kept.setdefault(key, {}):
            kept[key][name] = schema[key][name]
            waiting += references(kept[key][name])
    return kept


def references(node: Any) -> Iterator[str]:
    for key, item in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        if key in ("$ref", "$dynamicRef") and isinstance(item, str):
            yield item
        else:
            yield from references(item)


def _is_pointer(reference: str) -> bool:
    return reference == "#" or reference.startswith("#/")


def _definition(reference: str) -> tuple[str, str] | None:
    """The keyword and the name of the definition that a reference points into."""
    match unquote(reference).split("/"):
        case ["#", key, name, *_] if key in _DEFINITIONS:
            return key, name.replace("~1", "/").replace("~0", "~")
    return None


def type_keyword(types: frozenset[str]) -> str | list[str]:
    names = sorted(types - {"integer"} if types >= NUMBERS else types)
    return names[0] if len(names) == 1 else names
