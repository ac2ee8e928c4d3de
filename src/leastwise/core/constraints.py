"""Bounds tied to a place in the call."""

from dataclasses import dataclass, field, replace
from decimal import MAX_PREC, Decimal, localcontext
from operator import is_
from typing import Any, NamedTuple, Self

from leastwise.core.bounds import Bound, Max, Min
from leastwise.core.operands import RecordValue
from leastwise.core.selectors import Selector, Step, Trail, select, spell
from leastwise.core.shapes import Shape
from leastwise.core.values import MISSING, JsonObject, as_number, exact, plain
from leastwise.core.world import Scope


class Miss(NamedTuple):
    words: str
    line: int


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
        return self if all(map(is_, bounds, self.bounds)) else replace(self, bounds=bounds)

    def miss(self, arguments: JsonObject, scope: Scope) -> Miss | None:
        selector: Any = self.selector
        if len(selector) == 1:
            return self._miss_at(selector, arguments.get(selector[0], MISSING), scope)
        for trail, value in select(arguments, selector, self.anchor):
            if miss := self._miss_at(_to_first_gap(arguments, trail) if value is MISSING else trail, value, scope):
                return miss
        return None

    def _miss_at(self, trail: Trail, value: object, scope: Scope) -> Miss | None:
        if value is MISSING:
            return None if self.optional else _miss(trail, "is required", self.line)
        if not value and (problem := self._problem_with_nothing(value)):
            return _miss(trail, problem + (": leave it out" if self.optional else ""), self.line)
        for bound in self.bounds:
            if problem := bound.check(value, scope):
                return _miss(trail, problem, bound.line)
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
            if value is MISSING and self.optional:
                continue
            if type(value) not in (int, float):
                return _miss(trail, "is required" if value is MISSING else "must be a number", self.line)
            if value < 0 and not self.signed:
                return _miss(trail, "must not be negative", self.line)
            amounts.append(exact(value))
        with localcontext(prec=MAX_PREC):
            total = sum(amounts)
        for bound in self.bounds if amounts else ():
            if problem := bound.check(total, scope):
                return Miss(f"The total of `{spell(self.selector)}` {problem}.", bound.line)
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


def _to_first_gap(value: Any, trail: Trail) -> Trail:
    """What the call left out. A field further in may be one that is bound, which the model must not send."""
    for depth, step in enumerate(trail):
        if isinstance(step, str) and step not in value:
            return trail[: depth + 1]
        value = value[step]
    return trail


def _miss(trail: Trail, problem: str, line: int) -> Miss:
    return Miss(f"`{spell(trail)}` {problem}.", line)
