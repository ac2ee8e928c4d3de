"""Bounds tied to a place in the call."""

from dataclasses import dataclass, field, replace
from decimal import MAX_PREC, Decimal, localcontext
from functools import reduce
from operator import getitem, is_
from typing import Any, NamedTuple, Self, cast

from leastwise.core.bounds import Bound, Max, Min
from leastwise.core.operands import RecordValue
from leastwise.core.selectors import Selector, Step, Trail, select, spell
from leastwise.core.shapes import Shape
from leastwise.core.values import MISSING, JsonObject, as_number, exact, plain
from leastwise.core.world import Scope


class Miss(NamedTuple):
    words: str
    line: int
    """0 for a rule that is not in the policy."""


@dataclass(frozen=True)
class Constraint:
    """Every value at the selector must pass every bound."""

    selector: Selector
    anchor: int
    bounds: tuple[Bound, ...]
    optional: bool
    strict: bool
    """Set under `unless`, which no empty value satisfies."""
    line: int = field(compare=False, repr=False)
    filling: Shape | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The arguments' shape, if leaving this value out could let the tool use a default that nothing has checked."""
    grant: str | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The grant that set it, if the policy did not."""

    @property
    def reads_records(self) -> bool:
        return any(bound.reads_records for bound in self.bounds)

    @property
    def argument(self) -> str | None:
        """The name of the one whole argument that this is about, as most constraints are. It needs no search."""
        return str(self.selector[0]) if type(self) is Constraint and len(self.selector) == 1 else None

    def fitted(self, arguments: Shape) -> Self:
        """This constraint, with what its bounds need to know of the tool's schema."""
        bounds = tuple(bound.fitted(arguments.at(self.selector)) for bound in self.bounds)
        gaps = enumerate(self.selector if self.optional else ())
        if any(isinstance(step, str) and _may_fill(arguments, self.selector[:at], step) for at, step in gaps):
            return replace(self, bounds=bounds, filling=arguments)
        return self if all(map(is_, bounds, self.bounds, strict=True)) else replace(self, bounds=bounds)

    def miss(self, arguments: JsonObject, scope: Scope) -> Miss | None:
        selector: Any = self.selector
        if len(selector) == 1 and self.filling is None:
            return self._miss_at(selector, arguments.get(selector[0], MISSING), scope)
        for trail, value in select(arguments, selector, self.anchor):
            place = _to_first_gap(arguments, trail) if value is MISSING else trail
            if value is MISSING and self.filling and self._is_filled_in(arguments, place):
                return self._miss(place, "is required", self.line)
            if miss := self._miss_at(place, value, scope):
                return miss
        return None

    def _miss(self, trail: Trail, problem: str, line: int) -> Miss:
        return self._sourced(f"`{spell(trail)}` {problem}.", line)

    def _sourced(self, words: str, line: int) -> Miss:
        return Miss(f"{words} That is a limit of the grant {self.grant}.", 0) if self.grant else Miss(words, line)

    def _is_filled_in(self, arguments: JsonObject, gap: Trail) -> bool:
        if self.filling is None:
            return False
        parent = reduce(getitem, gap[:-1], cast(Any, arguments))
        return type(parent) is dict and self.filling.along(gap[:-1]).fills_in(str(gap[-1]), parent)

    def _miss_at(self, trail: Trail, value: object, scope: Scope) -> Miss | None:
        if value is MISSING:
            return None if self.optional else self._miss(trail, "is required", self.line)
        if not value and (problem := self._problem_with_nothing(value)):
            return self._miss(trail, problem + (": leave it out" if self.optional else ""), self.line)
        for bound in self.bounds:
            if problem := bound.check(value, scope):
                return self._miss(trail, problem, bound.line)
        return None

    def _problem_with_nothing(self, value: object) -> str | None:
        if value is None:
            return "must not be null"
        passes = not self.strict and all(bound.passes_empty for bound in self.bounds)
        return "must not be empty" if isinstance(value, str | list | dict) and not passes else None


@dataclass(frozen=True)
class Total(Constraint):
    """The sum of the values at the selector must pass every bound."""

    signed: bool
    """Whether the rule gives its items a `min`. If not, a negative one could offset any other."""

    def miss(self, arguments: JsonObject, scope: Scope) -> Miss | None:
        amounts: list[Decimal] = []
        for trail, value in select(arguments, (*self.selector, Step.THROUGH), self.anchor):
            if (
                value is MISSING
                and self.optional
                and not self._is_filled_in(arguments, _to_first_gap(arguments, trail))
            ):
                continue
            if type(value) not in (int, float):
                return self._miss(trail, "is required" if value is MISSING else "must be a number", self.line)
            if value < 0 and not self.signed:
                return self._miss(trail, "must not be negative", self.line)
            amounts.append(exact(value))
        with localcontext(prec=MAX_PREC):
            total = sum(amounts)
        for bound in self.bounds if amounts else ():
            if problem := bound.check(total, scope):
                return self._sourced(f"The total of `{spell(self.selector)}` {problem}.", bound.line)
        return None


@dataclass(frozen=True)
class RecordConstraint(Constraint):
    """A field of each record that the call names must pass every bound."""

    subject: RecordValue

    @property
    def reads_records(self) -> bool:
        return True

    def miss(self, arguments: JsonObject, scope: Scope) -> Miss | None:
        numeric = any(isinstance(bound, Min | Max) for bound in self.bounds)
        for reading in self.subject.readings(scope):
            value = as_number(reading) if numeric else plain(reading)
            if miss := self._miss_at((self.subject.kind, *self.subject.path), value, scope):
                return miss
        return None


def _may_fill(arguments: Shape, parent: Selector, name: str) -> bool:
    shape = arguments.at(parent)
    # A value that may be an object or a list of them has fields in both.
    return shape.fills_in(name) or shape.items.through_lists().fills_in(name)


def _to_first_gap(value: Any, trail: Trail) -> Trail:
    """What the call left out. A field further in may be one that is bound, which the model must not send."""
    for depth, step in enumerate(trail):
        if isinstance(step, str) and step not in value:
            return trail[: depth + 1]
        value = value[step]
    return trail
