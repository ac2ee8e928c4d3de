"""Leastwise, through its public API, with a session kept for each caller."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.engines import Engine
from bench.policy_file import write_policy
from bench.report import US
from bench.workload import ADMIN, ORDERS, REASONS, ROLE_OF, ROLES, Request, Rule
from leastwise import Caller, Guard, Session, Tool

SCHEMA = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string"},
        "amount": {"type": "number"},
        "reason": {"type": "string"},
    },
    "required": ["order_id", "amount", "reason"],
}


def look_up(arguments: dict[str, Any]) -> dict[str, str]:
    return ORDERS[arguments["order_id"]]


def make_guard(
    folder: Path, rules: list[Rule], effect: str = "read", run: Callable[[dict[str, Any]], Any] = look_up
) -> Guard:
    tools = {
        rule.tool: {
            "effect": effect,
            "args": {
                "order_id": {"record": "order"},
                "amount": {"max": rule.limit},
                "reason": {"one_of": REASONS},
            },
        }
        for rule in rules
    }
    roles = {role: {"tools": [rule.tool for rule in rules if role in rule.roles]} for role in ROLES}
    roles[ADMIN]["records"] = {"order": "any"}
    policy = write_policy(folder, records={"order": {"belongs": {"owner": "caller.id"}}}, tools=tools, roles=roles)
    return Guard(
        policy,
        tools=[Tool(rule.tool, input_schema=SCHEMA, run=run) for rule in rules],
        records={"order": ORDERS.get},
    )


def deciding(guard: Guard) -> Engine:
    return Engine(US, _preparing(guard, Session.decide), lambda decision: decision.verdict == "allow")


def deciding_in_new_sessions(guard: Guard) -> Engine:
    def decide(caller: str, role: str, tool: str, arguments: dict[str, Any]):
        return guard.session(Caller(caller, roles=[role])).decide(tool, arguments)

    return Engine(
        f"{US}, a new session each time",
        lambda request: partial(decide, request.caller, request.role, request.tool, request.arguments),
        lambda decision: decision.verdict == "allow",
    )


def calls_of(guard: Guard, method: Callable[..., Any], requests: list[Request]) -> list[Callable[[], Any]]:
    return list(map(_preparing(guard, method), requests))


def _preparing(guard: Guard, method: Callable[..., Any]) -> Callable[[Request], Callable[[], Any]]:
    sessions = {caller: guard.session(Caller(caller, roles=[role])) for caller, role in ROLE_OF.items()}
    return lambda request: partial(method, sessions[request.caller], request.tool, request.arguments)
