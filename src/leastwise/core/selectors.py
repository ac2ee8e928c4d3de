"""Where in a call's arguments a rule applies: `amount`, `lines.amount`, each item of `paths`."""

from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any

from leastwise.core.values import MISSING, shorten


class Step(Enum):
    EACH = "every item of a list"
    THROUGH = "every item, if the value is a list"


type Selector = tuple[str | Step, ...]
type Trail = tuple[str | int, ...]


def dotted(name: str) -> Selector:
    first, *rest = name.split(".")
    return (first, *(step for part in rest for step in (Step.THROUGH, part)))


def names_on(selector: Selector) -> tuple[str, ...]:
    """The names alone, which are the same whether a rule reaches a value by dots or by `each` and `fields`."""
    return tuple(step for step in selector if isinstance(step, str))


def spell(place: Selector | Trail) -> str:
    """A place as a message names it: `lines[2].amount`."""
    if len(place) == 1 and type(place[0]) is str:
        return shorten(place[0])
    text = ""
    for step in place:
        if isinstance(step, str):
            text += f".{shorten(step)}"
        elif step is not Step.THROUGH:
            text += "[]" if step is Step.EACH else f"[{step}]"
    return text.removeprefix(".")


def select(value: Any, selector: Selector, anchor: int = 0, trail: Trail = ()) -> Iterator[tuple[Trail, Any]]:
    """Each value at the selector, and where it is. An absent one is MISSING; one past a wrong type is None.

    The first `anchor` steps lead to a value that another rule answers for. Where they fail, nothing is selected.
    """
    if not selector:
        yield trail, value
        return
    step, rest = selector[0], selector[1:]
    if isinstance(step, str):
        found = value.get(step, MISSING) if type(value) is dict else MISSING if value is MISSING else None
        if anchor <= 0 or (found is not MISSING and found is not None):
            yield from select(found, rest, anchor - 1, (*trail, step))
    elif type(value) is list:
        onward, covered = (rest, anchor - 1) if step is Step.EACH else (selector, anchor)
        for index, item in enumerate(value):
            yield from select(item, onward, covered, (*trail, index))
        if not value and step is Step.THROUGH and anchor <= 0:
            yield from select(MISSING, rest, 0, trail)
    elif step is Step.THROUGH:
        yield from select(value, rest, anchor - 1, trail)


def replace(value: Any, selector: Selector, change: Callable[[Any], Any]) -> Any:
    """A copy with `change` applied at the selector. It is given MISSING for an absent field, and may return it."""
    if not selector:
        return change(value)
    step, rest = selector[0], selector[1:]
    if isinstance(step, str):
        if type(value) is not dict:
            return value
        changed = {**value, step: replace(value.get(step, MISSING), rest, change)}
        if changed[step] is MISSING:
            del changed[step]
        return changed
    if type(value) is list:
        return [replace(item, rest if step is Step.EACH else selector, change) for item in value]
    return replace(value, rest, change) if step is Step.THROUGH else value
