"""What a tool says of itself, and the check of arguments against it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import jsonschema_rs

from leastwise.core import limits
from leastwise.core.selectors import spell
from leastwise.core.shapes import Shape
from leastwise.core.values import JsonObject, listing, shorten, to_json

_Kind = jsonschema_rs.ValidationErrorKind


@dataclass(frozen=True)
class Definition:
    """A tool as its server or function describes it, before any rule."""

    listing: JsonObject
    """The tool in MCP's form. This is what the lock records."""
    vet: Callable[[JsonObject], str | None] | None = field(default=None, compare=False)
    """What a function's own types find wrong with arguments, where its schema cannot say."""

    @property
    def input_schema(self) -> JsonObject:
        schema: JsonObject = self.listing["inputSchema"]
        return schema

    def text(self, key: str) -> str | None:
        value = self.listing.get(key)
        return value if isinstance(value, str) else None

    @cached_property
    def arguments(self) -> Shape:
        return Shape.of(self.input_schema)

    @cached_property
    def result(self) -> Shape | None:
        """A server promises `outputSchema`. A function's `returns` is only its annotation, so it is not advertised."""
        schema = self.listing.get("outputSchema") or self.listing.get("returns")
        return Shape.of(schema) if schema else None

    @cached_property
    def validator(self) -> jsonschema_rs.Validator:
        # Schemas come from servers, so a `$ref` must never make us fetch a URL or read a file.
        return jsonschema_rs.validator_for(self.input_schema, offline=True, mask="", validate_formats=False)

    def schema_problem(self) -> str | None:
        """Why the tool's own schemas cannot be worked with, if they cannot."""
        if _depth(self.listing) > limits.SCHEMA_DEPTH:
            return f"it is nested more than {limits.SCHEMA_DEPTH} levels deep"
        try:
            self.validator  # noqa: B018
            if "outputSchema" in self.listing:
                jsonschema_rs.validator_for(self.listing["outputSchema"], offline=True)
        except jsonschema_rs.ValidationError as error:
            place = spell(tuple(error.instance_path))
            return shorten(f"`{place}` {error.message.strip()}" if place else error.message.strip(), 200)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            return shorten(str(error).partition("\n")[0], 200)
        return None if "object" in self.arguments.types else "its arguments are not an object"

    def problem(self, arguments: JsonObject) -> str | None:
        """What is wrong with the arguments, in words that repeat none of their values."""
        if self.validator.is_valid(arguments):
            return self.vet(arguments) if self.vet else None
        try:
            self.validator.validate(arguments)
        except jsonschema_rs.ValidationError as error:
            return _in_words(error)
        return "The arguments do not fit the tool's schema."


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while level and depth <= limits.SCHEMA_DEPTH:
        containers = [item for item in level if isinstance(item, dict | list)]
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


def _in_words(error: jsonschema_rs.ValidationError) -> str:
    kind, place = error.kind, tuple(error.instance_path)
    if isinstance(kind, _Kind.AnyOf | _Kind.OneOfNotValid):
        # An optional value is a union with null. What helps is the complaint of the branch that was meant.
        complaints = [branch[0] for branch in kind.context if branch]
        meant = [c for c in complaints if not isinstance(c.kind, _Kind.Type) or c.instance_path != list(place)]
        if complaints:
            return _in_words((meant or complaints)[0])
    if isinstance(kind, _Kind.Required):
        return f"`{spell((*place, kind.property))}` is required."
    if isinstance(kind, _Kind.Enum):
        return f"`{spell(place)}` must be one of {listing(map(to_json, kind.options))}."
    return f"`{spell(place) or 'arguments'}` {shorten(error.message.strip(), 300)}."
