"""The one sequence that every entrance runs. The numbers are those of `docs/architecture.md`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from leastwise.core.caller import Caller
from leastwise.core.cuts import Cut
from leastwise.core.cutting import cut_reply
from leastwise.core.judge import Judgement, judge
from leastwise.core.masking import MASK, describe, mask_arguments, mask_json, mask_text, secret_texts
from leastwise.core.normalise import Invalid, normalise
from leastwise.core.outcomes import Code, Decision, Reply, Result, Status, Stop, ToolError, text_block
from leastwise.core.rules import Held
from leastwise.core.selectors import Selector
from leastwise.core.shapes import ANYTHING
from leastwise.core.values import JsonObject, shorten
from leastwise.core.world import RAN_WELL, Entry, Steps, World

_UNKNOWN = "There is no such tool. Use only the tools that are listed."
_UNCHECKED = "The call could not be checked, so it did not run. Try again later."
_FAILED = "The tool failed. The details went to its operator."
_LOST = "The tool did not answer, so it may or may not have acted. Find out before you repeat the call."

_CAUSE_LENGTH = 2000
_NAMES_KEPT = 50


@dataclass(frozen=True, slots=True)
class Party:
    """A session as the sequence sees it."""

    caller: Caller
    held: Mapping[str, Held]
    secrets: Mapping[str, tuple[Selector, ...]]
    """For every tool in the policy, held or not: where its secret arguments are."""
    identity: JsonObject
    """Who is calling, under which policy, as each audit entry names them."""
    world: World


def decide(party: Party, name: object, sent: object) -> Steps[Judgement]:
    # 1. Find the tool among those the session holds.
    held = party.held.get(name) if isinstance(name, str) else None
    if held is None:
        known = isinstance(name, str) and name in party.secrets
        cause = "the session does not hold this tool" if known else "the policy has no such tool"
        return Judgement(Decision("deny", "unknown_tool", _UNKNOWN, cause))
    world = party.world
    try:
        if held.name in world.gates:
            yield world.gates[held.name], None
        # 2 to 5. Normalise, check the bounds, check the records, see whether the rule asks.
        judgement = yield from judge(held, sent, party.caller, world)
    except Stop as stop:
        return Judgement(Decision("deny", stop.code, stop.text, str(stop), held.line))
    except Exception as error:
        judgement = Judgement(Decision("deny", "check_failed", _UNCHECKED, describe(error), held.line))
    decision = judgement.decision
    if decision.cause and judgement.arguments and (secrets := party.secrets[held.name]):
        decision.cause = mask_text(decision.cause, secret_texts(judgement.arguments, secrets))
    return judgement


def call(party: Party, name: object, sent: object) -> Steps[Result]:
    judgement = yield from decide(party, name, sent)
    decision, arguments, route = judgement.decision, judgement.arguments, judgement.route
    tool = shorten(name if isinstance(name, str) else f"<{type(name).__name__}>", 128)
    secrets = party.secrets.get(tool)
    hidden = secret_texts(arguments, secrets) if arguments and secrets else []
    entry = {
        "event": "call",
        **party.identity,
        "tool": tool,
        "arguments": _unchecked(sent, secrets) if arguments is None else mask_arguments(arguments, secrets or ()),
        "role": decision.role,
        "line": decision.line,
    }
    audit = party.world.audit

    if decision.verdict != "allow" or arguments is None or route is None:
        status: Status = "error" if decision.code == "tool_failed" else "denied"
        with suppress(Exception):  # The port reports its own failure, and a refusal stands without it.
            yield audit, Entry(entry | _ending(status, decision.code, decision.cause, hidden))
        return Result(status, decision.code, Reply([text_block(decision.text)]))

    # 6. Put the call on record.
    held = party.held[tool]
    try:
        receipt = yield audit, Entry(entry, held.effect != "read")
    except Exception:
        return Result("denied", "check_failed", Reply([text_block(_UNCHECKED)]))

    code: Code | None = None
    cause = None
    try:
        # 7. Run the tool on the frozen arguments.
        reply: Reply = yield party.world.tools[tool], (arguments, hidden)
        if reply.is_error:
            code, cause = "tool_failed", "the tool reported an error"
            reply = _masked(reply, hidden)
        # 8. Cut the result to what the rule lets out, and record the outcome.
        if route.cuts:
            reply = cut_reply(reply, route.cuts, route.ownership, party.caller)
    except Exception as error:
        code, text, cause = _failure(error)
        reply = Reply([text_block(mask_text(text, hidden))], is_error=True)
        if isinstance(error, ToolError):
            sizes = tuple(Cut(cut.line, max_bytes=cut.max_bytes) for cut in route.cuts)
            reply = cut_reply(reply, sizes, route.ownership, party.caller)
    status = "ok" if code is None else "error"
    outcome = {"event": "outcome", "tool": tool, **_ending(status, code, cause, hidden)} if code else RAN_WELL
    try:  # noqa: SIM105
        yield audit, Entry(outcome, False, receipt)
    except Exception:
        pass  # The tool has acted, so its result is owed even if the store is now down.
    return Result(status, code, reply)


def _ending(status: Status, code: Code | None, cause: str | None, hidden: list[str]) -> JsonObject:
    if cause is None:
        return {"status": status}
    return {"status": status, "code": code, "cause": shorten(mask_text(cause, hidden), _CAUSE_LENGTH)}


def _failure(error: Exception) -> tuple[Code, str, str]:
    if isinstance(error, Stop):
        return error.code, error.text, str(error)
    if isinstance(error, ToolError):
        return "tool_failed", str(error), f"ToolError: {error}"
    if isinstance(error, TimeoutError | ConnectionError):
        return "outcome_unknown", _LOST, describe(error)
    return "tool_failed", _FAILED, describe(error)


def _masked(reply: Reply, hidden: list[str]) -> Reply:
    if not hidden:
        return reply
    return replace(reply, content=mask_json(reply.content, hidden), data=mask_json(reply.data, hidden), meta=None)


def _unchecked(sent: Any, secrets: tuple[Selector, ...] | None) -> JsonObject:
    """Arguments that never passed the schema. A secret may sit under any name in them, so if the tool
    has secrets, or is one we know nothing of, only the names are kept."""
    if secrets == ():
        with suppress(Invalid):
            return normalise(sent, ANYTHING)
    names = list(sent)[:_NAMES_KEPT] if type(sent) is dict else []
    return {shorten(name): MASK if secrets != () else "[unreadable]" for name in names if type(name) is str}
