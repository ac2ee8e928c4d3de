"""Say where and why arguments do not fit a schema, in words that repeat none of their values.

The validator's own report holds an error for every branch of every union, which grows exponentially with depth.
So this follows only the branch that was meant, and asks for a report once no union is left to explain.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

import jsonschema_rs

from leastwise.core.selectors import Trail, spell
from leastwise.core.shapes import UNIONS, Document, Shape, members, types_of
from leastwise.core.values import JsonObject, listing, shorten, to_json

_Kind = jsonschema_rs.ValidationErrorKind
_ADDRESS = "urn:leastwise:arguments"


class Complaints:
    def __init__(self, arguments: Shape) -> None:
        self._arguments = arguments
        self._document: Document = arguments.document
        self._validators: dict[int, jsonschema_rs.Validator] = {}

    def about(self, arguments: JsonObject) -> str:
        place, words = self._find(self._document.root, arguments, ())
        return f"`{spell(self._arguments.shown(place)) or 'arguments'}` {words}."

    def _find(self, node: Any, value: Any, place: Trail, tried: tuple[int, ...] = ()) -> tuple[Trail, str]:
        for part in self._document.conjuncts(node):
            for step, child in members(part, value, certain=True):
                if not self._fits(child, value[step]):
                    return self._find(child, value[step], (*place, step))
            for union in (part[key] for key in UNIONS if key in part):
                branches = [branch for branch in union if id(branch) not in tried]
                if branches and not any(self._fits(branch, value) for branch in union):
                    return self._in_union(branches, value, place, tried)
        try:
            if node is not False:
                self._validator(node).validate(value)
        except jsonschema_rs.ValidationError as error:
            return self._in_words(error, (*place, *error.instance_path))
        return place, "is not allowed"

    def _in_union(self, branches: list[Any], value: Any, place: Trail, tried: tuple[int, ...]) -> tuple[Trail, str]:
        shapes = [self._document.shape([branch]) for branch in branches]
        shapes = [shape for shape in shapes if shape.types & types_of(value)] or shapes
        if type(value) is dict:
            for name in (name for name in shapes[0].wrong_tags(value) if shapes[1:]):
                if all(name in shape.wrong_tags(value) for shape in shapes):
                    return (*place, name), _one_of([c for s in shapes for c in s.properties[name].choices or ()])
            shapes.sort(key=lambda s: (len(s.wrong_tags(value)), -len(value.keys() & s.properties), len(s.required)))
        [meant] = shapes[0].nodes
        return self._find(meant, value, place, (*tried, id(meant)))

    def _in_words(self, error: jsonschema_rs.ValidationError, place: Trail) -> tuple[Trail, str]:
        kind = error.kind
        if isinstance(kind, _Kind.Required):
            return (*place, kind.property), "is required"
        if isinstance(kind, _Kind.Enum):
            return place, _one_of(kind.options)
        # The validator's words for these quote the name, which may be part of a secret.
        if isinstance(kind, _Kind.AdditionalProperties | _Kind.UnevaluatedProperties):
            return (*place, kind.unexpected[0]), "is not allowed"
        if isinstance(kind, _Kind.PropertyNames):
            return (*place, str(kind.error.instance)), "is not allowed as a name"
        return place, shorten(error.message.strip(), 300)

    def _fits(self, node: Any, value: Any) -> bool:
        return self._validator(node).is_valid(value) if isinstance(node, dict) else node is not False

    def _validator(self, node: JsonObject) -> jsonschema_rs.Validator:
        if id(node) not in self._validators:
            self._validators[id(node)] = jsonschema_rs.validator_for(
                {"$ref": f"{_ADDRESS}#{self._pointers[id(node)]}"},
                registry=self._registry,
                offline=True,
                mask="",
                validate_formats=False,
            )
        return self._validators[id(node)]

    @cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        return jsonschema_rs.Registry([(_ADDRESS, self._document.root)], retriever=_never_fetch)

    @cached_property
    def _pointers(self) -> dict[int, str]:
        return dict(_pointers(self._document.root, ""))


def _never_fetch(address: str) -> Any:
    raise LookupError(address)


def _pointers(node: Any, pointer: str) -> Iterator[tuple[int, str]]:
    if isinstance(node, dict | list):
        yield id(node), pointer
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _pointers(child, f"{pointer}/{quote(str(key).replace('~', '~0').replace('/', '~1'))}")


def _one_of(choices: list[Any]) -> str:
    return f"must be one of {listing(dict.fromkeys(map(to_json, choices)))}"
