"""Steps 2 to 5 of a call: from what the model sent to a decision, and the arguments that it is about."""

import os
from dataclasses import dataclass
from typing import Any

from leastwise.core.caller import Caller
from leastwise.core.checks import Loaded, Progress, check
from leastwise.core.normalise import NOT_IN_SCHEMA, Invalid, normalise
from leastwise.core.outcomes import Code, Decision
from leastwise.core.rules import Held, Route
from leastwise.core.selectors import replace, select, spell
from leastwise.core.shapes import Shape
from leastwise.core.values import MISSING, JsonObject, listing
from leastwise.core.world import Files, Scope, Steps, World

_ALTERNATIVES_SHOWN = 3


@dataclass(slots=True)
class Judgement:
    decision: Decision
    arguments: JsonObject | None = None
    """The frozen arguments, once they are known to fit the tool's schema."""
    route: Route | None = None
    progress: Progress = Progress.SCHEMA


def judge(held: Held, sent: object, caller: Caller, world: World) -> Steps[Judgement]:
    definition = held.definition
    try:
        common = normalise(sent, definition.arguments)
    except Invalid as invalid:
        return _refuse(Progress.SCHEMA, "invalid_arguments", str(invalid), held.line, None)
    for name in held.null_means_absent:
        if common.get(name, MISSING) is None:
            del common[name]

    loaded: Loaded = {}
    refusals: list[Judgement] = []
    for route in held.routes:
        arguments = common
        if route.completes:
            completed = _complete(route, common, sent, definition.arguments, caller, world.files)
            if isinstance(completed, Judgement):
                refusals.append(completed)
                continue
            arguments = completed
        if problem := definition.problem(arguments):
            refusals.append(_refuse(Progress.SCHEMA, "invalid_arguments", problem, held.line, route))
            continue
        scope = Scope(caller, world.files, {})
        if refusal := (yield from check(route.checks, arguments, scope, route.ownership, loaded, world)):
            progress, code, text, cause, line = refusal
            refusals.append(Judgement(Decision("deny", code, text, cause, line, route.role), arguments, None, progress))
        elif route.asks and (asking := (yield from _ask(route, arguments, scope, loaded, world))):
            refusals.append(asking)
        else:
            return Judgement(Decision("allow", None, "", None, held.line, route.role), arguments, route)
    return refusals[0] if len(refusals) == 1 else _closest(refusals)


def _refuse(
    progress: Progress, code: Code, text: str, line: int, route: Route | None, cause: str | None = None
) -> Judgement:
    role = route.role if route else None
    return Judgement(Decision("deny", code, text, cause or text, line, role), None, None, progress)


def _closest(refusals: list[Judgement]) -> Judgement:
    """The model reads the refusal of the route that got furthest."""
    first = max(refusals, key=lambda refusal: refusal.progress)
    if first.progress is Progress.BOUNDS:
        texts = dict.fromkeys(refusal.decision.text for refusal in refusals if refusal.progress is Progress.BOUNDS)
        first.decision.text = " Or: ".join(list(texts)[:_ALTERNATIVES_SHOWN])
    return first


def _complete(
    route: Route, arguments: JsonObject, sent: Any, shape: Shape, caller: Caller, files: Files
) -> JsonObject | Judgement:
    """The rest of normalising, which depends on the role: fill `bind`, then make paths absolute and real."""
    for bind in route.binds:
        for trail, supplied in select(dict(sent or {}), bind.selector, len(bind.selector) - 1):
            if supplied is not MISSING:
                cause = f"the call supplied `{spell(trail)}`, which the policy binds"
                return _refuse(
                    Progress.SCHEMA, "invalid_arguments", str(Invalid(NOT_IN_SCHEMA, *trail)), bind.line, route, cause
                )
        value = bind.value(caller, shape)
        if value is MISSING:
            cause = f"{bind.source} is missing, empty or of the wrong type for `{spell(bind.selector)}`"
            return _refuse(
                Progress.BOUNDS, "out_of_bounds", "This tool cannot be used for this user.", bind.line, route, cause
            )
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
            return _refuse(Progress.BOUNDS, "out_of_bounds", text, constraint.line, route, f"{text[:-1]}: {reason}")
    return arguments


def _ask(route: Route, arguments: JsonObject, scope: Scope, loaded: Loaded, world: World) -> Steps[Judgement | None]:
    for ask, exemptions in route.asks:
        for checks in exemptions:
            own_scope = Scope(scope.caller, scope.files, {k: list(v) for k, v in scope.records.items()})
            if (yield from check(checks, arguments, own_scope, route.ownership, loaded, world)) is None:
                break
        else:
            who = f"someone with the role {listing(ask.approvers)}" if ask.approvers else "the user"
            text = f"This call needs approval from {who}, which cannot be given here. It did not run."
            decision = Decision("ask", "approval_required", text, f"the rule asks {who}", ask.line, route.role)
            return Judgement(decision, arguments, route, Progress.ASKS)
    return None
