"""Steps 2 to 5 of a call: from what the model sent to a decision, and the arguments that it is about."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leastwise.core import limits
from leastwise.core.caller import Caller
from leastwise.core.masking import describe
from leastwise.core.normalise import NOT_IN_SCHEMA, Invalid, normalise
from leastwise.core.outcomes import Code, Decision
from leastwise.core.ownership import Ownership
from leastwise.core.rules import Checks, Held, Route
from leastwise.core.selectors import replace, select, spell
from leastwise.core.shapes import Shape
from leastwise.core.values import MISSING, JsonObject, is_record, listing
from leastwise.core.world import Files, Scope, Steps, World

# How far a route got. The refusal that the model reads is that of the route that came closest.
_INVALID, _BOUNDS, _RECORDS, _RECORD_BOUNDS, _ASKS = range(5)
_ALTERNATIVES_SHOWN = 3


@dataclass(slots=True)
class Judgement:
    decision: Decision
    arguments: JsonObject | None = None
    """The frozen arguments, once they are known to fit the tool's schema."""
    route: Route | None = None
    progress: int = _INVALID


@dataclass(slots=True)
class _Crash:
    """Stands in for a record whose lookup failed, so that another role does not wait for it again."""

    error: Exception


def judge(held: Held, sent: object, caller: Caller, world: World) -> Steps[Judgement]:
    definition = held.definition
    try:
        common = normalise(sent, definition.arguments)
    except Invalid as invalid:
        return _refuse(_INVALID, "invalid_arguments", str(invalid), held.line)
    for name in held.null_means_absent:
        if common.get(name, MISSING) is None:
            del common[name]

    loaded: dict[tuple[str, object], object] = {}
    closest: list[Judgement] = []
    for route in held.routes:
        arguments: JsonObject | Judgement = common
        if route.binds or route.paths:
            arguments = _complete(route, common, sent, definition.arguments, caller, world.files)
        if isinstance(arguments, Judgement):
            judgement = arguments
        elif problem := definition.problem(arguments):
            judgement = _refuse(_INVALID, "invalid_arguments", problem, held.line)
        else:
            scope = Scope(caller, world.files, {})
            refusal = yield from _check(route.checks, arguments, scope, route.ownership, loaded, world)
            if refusal is None and route.asks:
                refusal = yield from _ask(route, arguments, scope, loaded, world)
            if refusal is None:
                return Judgement(Decision("allow", None, "", None, held.line, route.role), arguments, route)
            judgement = refusal
            judgement.arguments = arguments
        judgement.decision.role = route.role
        if not closest or judgement.progress > closest[0].progress:
            closest = [judgement]
        elif judgement.progress == closest[0].progress:
            closest.append(judgement)
    return closest[0] if len(closest) == 1 else _with_alternatives(closest)


def _refuse(progress: int, code: Code, text: str, line: int, cause: str | None = None) -> Judgement:
    return Judgement(Decision("deny", code, text, cause or text, line), None, None, progress)


def _with_alternatives(refusals: list[Judgement]) -> Judgement:
    first = refusals[0]
    if first.progress == _BOUNDS:
        texts = list(dict.fromkeys(refusal.decision.text for refusal in refusals))
        first.decision.text = " Or: ".join(texts[:_ALTERNATIVES_SHOWN])
    return first


def _complete(
    route: Route, arguments: JsonObject, sent: Any, shape: Shape, caller: Caller, files: Files
) -> JsonObject | Judgement:
    """The rest of normalising, which depends on the role: fill `bind`, then make paths absolute and real."""
    for bind in route.binds:
        for trail, supplied in select(dict(sent or {}), bind.selector, len(bind.selector) - 1):
            if supplied is not MISSING:
                cause = f"the call supplied `{spell(trail)}`, which the policy binds"
                return _refuse(_INVALID, "invalid_arguments", str(Invalid(NOT_IN_SCHEMA, *trail)), bind.line, cause)
        value = bind.value(caller, shape)
        if value is MISSING:
            cause = f"{bind.source} is missing, empty or of the wrong type for `{spell(bind.selector)}`"
            return _refuse(_BOUNDS, "out_of_bounds", "This tool cannot be used for this user.", bind.line, cause)
        arguments = replace(arguments, bind.selector, lambda _: value)  # noqa: B023

    def real(path: object) -> object:
        return files.resolve(path) if type(path) is str and path else path

    for constraint in route.paths:
        try:
            arguments = replace(arguments, constraint.selector, real)
        except (OSError, ValueError) as error:
            # The reason could tell the model what lies outside the allowed folders.
            text = f"`{spell(constraint.selector)}` is not a path that can be used."
            reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error)
            return _refuse(_BOUNDS, "out_of_bounds", text, constraint.line, f"{text[:-1]}: {reason}")
    return arguments


def _check(
    checks: Checks,
    arguments: JsonObject,
    scope: Scope,
    ownership: Mapping[str, Ownership],
    loaded: dict[tuple[str, object], object],
    world: World,
) -> Steps[Judgement | None]:
    for constraint in checks.early:
        if miss := constraint.miss(arguments, scope):
            return _refuse(_BOUNDS, "out_of_bounds", miss.words, miss.line)

    for kind, constraint in checks.records:
        for trail, record_id in constraint.given(arguments):
            key, rule = (kind, record_id), ownership[kind]
            if len(loaded) >= limits.RECORDS_PER_CALL and key not in loaded:
                text = f"One call may name at most {limits.RECORDS_PER_CALL} records."
                return _refuse(_BOUNDS, "out_of_bounds", text, constraint.line)
            try:
                if key not in loaded:
                    loaded[key] = yield world.loaders[kind], record_id
                record = loaded[key]
                if type(record) is _Crash:
                    raise record.error
                reason = rule.broken_tie(record, scope.caller) if is_record(record) else "there is no such record"
                code: Code = "not_yours"
            except Exception as error:
                loaded[key] = _Crash(error)
                code, reason = "check_failed", f"the lookup failed with {describe(error)}"
            if reason is not None:
                # The same words whatever the reason, so that they tell nothing of other people's records.
                place = spell(trail)
                text = f"`{place}` names no {kind} that is available to this user. Check the id with them."
                return _refuse(_RECORDS, code, text, rule.line, f"the {kind} in `{place}`: {reason}")
            scope.records.setdefault(kind, []).append(record)

    for constraint in checks.late:
        if miss := constraint.miss(arguments, scope):
            return _refuse(_RECORD_BOUNDS, "out_of_bounds", miss.words, miss.line)
    return None


def _ask(
    route: Route, arguments: JsonObject, scope: Scope, loaded: dict[tuple[str, object], object], world: World
) -> Steps[Judgement | None]:
    for ask, exemptions in route.asks:
        for checks in exemptions:
            own_scope = Scope(scope.caller, scope.files, {k: list(v) for k, v in scope.records.items()})
            if (yield from _check(checks, arguments, own_scope, route.ownership, loaded, world)) is None:
                break
        else:
            who = f"someone with the role {listing(ask.approvers)}" if ask.approvers else "the user"
            text = f"This call needs approval from {who}, which cannot be given here. It did not run."
            decision = Decision("ask", "approval_required", text, f"the rule asks {who}", ask.line)
            return Judgement(decision, None, route, _ASKS)
    return None
