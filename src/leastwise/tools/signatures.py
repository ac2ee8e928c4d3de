"""A typed function's JSON Schema, and the way from checked JSON back to its own types."""

import inspect
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from leastwise.core.definitions import Definition
from leastwise.core.selectors import spell
from leastwise.core.values import JsonObject, shorten

_Parameter = inspect.Parameter
_JSON_ITSELF = (str, int, float, bool, type(None), list, dict, Any)


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        signature = inspect.signature(function)
        for parameter in signature.parameters.values():
            if parameter.kind not in (_Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY):
                raise TypeError(
                    f"its parameter `{parameter}` is {parameter.kind.description}, so it has no name to bound"
                )
        try:
            hints = _resolved(function, {name: p.annotation for name, p in signature.parameters.items()})
            self._adapter: TypeAdapter[JsonObject] = TypeAdapter(_collector(signature, hints))
            schema = self._adapter.json_schema(schema_generator=_Schemas)
        except (NameError, PydanticUserError) as error:
            reason = str(error).partition("\n")[0].partition(". Set ")[0]
            raise TypeError(f"its parameters have no JSON Schema: {reason}") from None
        name = getattr(function, "__name__", type(function).__name__)
        listing = {"name": name, "description": inspect.getdoc(function) or "", "inputSchema": schema}
        with suppress(NameError, PydanticUserError):  # A result may be of any type, described or not.
            returns = TypeAdapter(_resolved(function, {"return": signature.return_annotation})["return"])
            if described := returns.json_schema(mode="serialization", schema_generator=_Schemas):
                listing["returns"] = described
        schema_says_all = all(map(_is_json, hints.values())) and not any(
            type(p.default).__name__ == "FieldInfo" for p in signature.parameters.values()
        )
        self.definition = Definition(listing, None if schema_says_all else self._problem)

    def call(self, arguments: JsonObject) -> Any:
        return self._function(**self._converted(arguments))

    def _converted(self, arguments: JsonObject) -> JsonObject:
        # Strict mode would refuse a dict for a dataclass. Lax is safe: the schema has checked the JSON types.
        return self._adapter.validate_python(arguments, strict=False)

    def _problem(self, arguments: JsonObject) -> str | None:
        """What only the types can refuse: a date that does not exist, a model's own validator."""
        try:
            self._converted(arguments)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            # A validator's own message is exception text, and may quote the value.
            is_custom = first["type"] in ("value_error", "assertion_error")
            reason = "the tool does not accept it" if is_custom else shorten(first["msg"], 200)
            return f"`{spell(first['loc'])}` is not valid: {reason}."
        return None


def _resolved(function: Callable[..., Any], annotations: JsonObject) -> JsonObject:
    source = inspect.unwrap(getattr(function, "func", function))
    namespace = getattr(source, "__globals__", None) or vars(inspect.getmodule(source) or typing)
    stated = {name: Any if value is _Parameter.empty else value for name, value in annotations.items()}
    return typing.get_type_hints(types.SimpleNamespace(__annotations__=stated), namespace, include_extras=True)


def _collector(signature: inspect.Signature, hints: JsonObject) -> Any:
    """A function with the same parameters that only returns them, so that converting runs nothing."""

    def collect(**arguments: Any) -> JsonObject:
        return arguments

    parameters = [p.replace(kind=p.KEYWORD_ONLY, annotation=hints[p.name]) for p in signature.parameters.values()]
    collect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    collect.__annotations__ = hints
    return collect


def _is_json(hint: object) -> bool:
    origin = typing.get_origin(hint)
    if origin in (list, typing.Union, types.UnionType):
        return all(map(_is_json, typing.get_args(hint)))
    return origin is typing.Literal or any(hint is plain for plain in _JSON_ITSELF)


class _Schemas(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        """A title made from the name tells the model nothing."""
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        """A number only. Pydantic also offers text, which no numeric bound would pass."""
        described = super().decimal_schema(schema)
        return next((branch for branch in described.get("anyOf", ()) if branch["type"] == "number"), described)

    def encode_default(self, dft: Any) -> Any:
        """To match, a decimal's default is a number too."""
        return float(dft) if isinstance(dft, Decimal) else super().encode_default(dft)
