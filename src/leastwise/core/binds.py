"""`bind`: an argument that the policy fills and the model never sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from leastwise.core.caller import Caller
from leastwise.core.normalise import Invalid, normalise_value
from leastwise.core.operands import CallerValue
from leastwise.core.selectors import Selector
from leastwise.core.shapes import Shape, types_of
from leastwise.core.values import MISSING


@dataclass(frozen=True)
class Bind:
    selector: Selector
    source: object
    """A `CallerValue`, or a constant."""
    line: int = field(compare=False, repr=False)

    def value(self, caller: Caller, arguments: Shape) -> object:
        """The value in the type that the tool wants, or MISSING if it cannot be bound."""
        given = caller.value(self.source.name) if isinstance(self.source, CallerValue) else self.source
        shape = arguments.at(self.selector)
        try:
            value = normalise_value(given, shape)
        except Invalid:
            return MISSING
        if type(value) is int and "integer" not in shape.types:
            value = str(value)
        return MISSING if is_empty(value) or _respelled(given, value) or not types_of(value) & shape.types else value


def _respelled(given: object, value: object) -> bool:
    """The callers "7" and "7.0" are two people, so they must not both become the number 7."""
    if isinstance(given, list | tuple) and isinstance(value, list):
        return any(map(_respelled, given, value, strict=True))
    if isinstance(given, Mapping) and isinstance(value, dict):
        return any(_respelled(given.get(name), item) for name, item in value.items())
    if isinstance(given, str) and isinstance(value, int | float):
        return given != str(int(value) if value == int(value) else value)
    return False


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)
