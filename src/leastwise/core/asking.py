"""Step 5 of a call: whether a rule asks, and exactly what a yes would cover."""

from leastwise.core.approvals import Need, Request
from leastwise.core.canonical import canonical, state_of
from leastwise.core.checks import Loaded, check
from leastwise.core.rules import Ask, Held, Route
from leastwise.core.values import JsonObject
from leastwise.core.world import Scope, Steps, World


def request_for(
    held: Held, route: Route, arguments: JsonObject, scope: Scope, agent: str | None, loaded: Loaded, world: World
) -> Steps[Request | None]:
    asking: list[tuple[Ask, str]] = []
    for ask, exemptions in route.asks:
        misses = []
        for checks in exemptions:
            own_scope = Scope(scope.caller, scope.files, dict(scope.records))
            refusal = yield from check(checks, arguments, own_scope, route.ownership, loaded, world)
            if refusal is None:
                break
            misses.append(refusal[2])
        else:
            asking.append((ask, f"Without approval, {' Or: '.join(misses)}" if misses else _always(ask)))
    # A rule that someone wrote says who is to be asked, in place of the default for a deletion.
    asking = [(ask, reason) for ask, reason in asking if not ask.by_default] or asking
    if not asking:
        return None

    caller = scope.caller
    records = sorted((kind, state_of(record)) for (kind, _), record in scope.records.items())
    ownership = [route.ownership[kind] for kind in sorted({kind for kind, _ in records})]
    rule = route.role, route.checks.ordered, sorted(map(repr, route.binds)), ownership, [ask for ask, _ in asking]
    return Request(
        call=canonical([caller.tenant, caller.id, agent, held.name, arguments]),
        basis=canonical([held.backend, held.effect, held.definition.listing, repr(rule), records]),
        needs=tuple(Need(ask.approvers, ask.may_approve_own, ask.line, reason) for ask, reason in asking),
        lasts=min(ask.lasts for ask, _ in asking),
    )


def _always(ask: Ask) -> str:
    return "The tool deletes." if ask.by_default else "The rule asks about every call."
