"""One set of rules and requests, which each engine states in its own terms.

A caller may use a tool that their role holds, on an order that they own (an admin, on any order), for an
amount up to that tool's limit and for a listed reason.
"""

from dataclasses import dataclass
from random import Random
from typing import Any

ADMIN = "admin"
ROLES = ["support", "billing", ADMIN]
REASONS = ["damaged", "late", "duplicate"]
ROLE_OF = {f"c{number}": ROLES[number % len(ROLES)] for number in range(12)}
ORDERS = {
    f"O-{number}": {"id": f"O-{number}", "owner": f"c{number % len(ROLE_OF)}", "status": "open"}
    for number in range(1000, 1120)
}

REQUESTS = 1000
# Four requests in five are allowed. Each of the others breaks exactly one rule.
FAULTS = [None] * 16 + ["role", "owner", "amount", "reason"]


@dataclass(frozen=True)
class Rule:
    tool: str
    roles: list[str]
    limit: int


@dataclass(frozen=True)
class Request:
    caller: str
    tool: str
    arguments: dict[str, Any]
    allowed: bool

    @property
    def role(self) -> str:
        return ROLE_OF[self.caller]

    @property
    def owner(self) -> str:
        return ORDERS[self.arguments["order_id"]]["owner"]


def make_rules(tools: int) -> list[Rule]:
    """Each tool has a limit of its own and is withheld from one role."""
    return [
        Rule(f"tool_{number}", [role for role in ROLES if role != ROLES[number % len(ROLES)]], 100 + number)
        for number in range(tools)
    ]


def make_requests(rules: list[Rule]) -> list[Request]:
    random = Random(0)
    faults = FAULTS * (REQUESTS // len(FAULTS))
    random.shuffle(faults)
    return [_request(random.choice(rules), fault, random) for fault in faults]


def _request(rule: Rule, fault: str | None, random: Random) -> Request:
    roles = rule.roles
    if fault == "role":
        roles = [role for role in ROLES if role not in rule.roles]
    elif fault == "owner":
        roles = [role for role in rule.roles if role != ADMIN]
    caller = random.choice([caller for caller, role in ROLE_OF.items() if role in roles])

    own = fault != "owner" and ROLE_OF[caller] != ADMIN
    order = random.choice([order for order in ORDERS.values() if (order["owner"] == caller) == own])
    arguments = {
        "order_id": order["id"],
        # Whole numbers, because Cedar has no floats.
        "amount": rule.limit + 1 if fault == "amount" else random.randint(1, rule.limit),
        "reason": "bored" if fault == "reason" else random.choice(REASONS),
    }
    return Request(caller, rule.tool, arguments, allowed=fault is None)
