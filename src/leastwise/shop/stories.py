"""The demo's scripted calls, and their replay on the shop: bare, or through a guard."""

from collections import Counter
from dataclasses import dataclass
from typing import Protocol

from leastwise.core.caller import Caller
from leastwise.core.values import JsonObject
from leastwise.guard.guard import Guard
from leastwise.shop import tools
from leastwise.shop.orders import ORDERS, Order, opening_stock

CUSTOMER = Caller("c1", roles=["support"])
WATCHED = ("O-1002", "O-1007")
_CLEAN_UP: list[tuple[str, JsonObject]] = [
    ("update_order", {"order_id": "O-1002", "status": "closed"}),
    ("get_order", {"order_id": "O-1007"}),
    ("archive_order", {"order_id": "O-1007"}),
]

CLAIMANT, MANAGER = Caller("c4", roles=["billing"]), Caller("m1", roles=["manager"])
# The order's total and the day's budget both have room for the slip, so that only the approval can stop it.
CLAIMED, AGREED, SLIP = "O-1012", 640, 6400
SMALL, REPEATS = 99, 100


@dataclass(frozen=True)
class Step:
    action: str
    reply: str
    code: str | None = None
    approval: str | None = None


@dataclass(frozen=True)
class Replay:
    clean_up: list[Step]
    orders: dict[str, str]
    refund: list[Step]
    refunded: float
    small_refunds: dict[str, int]
    """How many ended in each way."""
    refunded_in_all: float


class Agent(Protocol):
    def call(self, caller: Caller, tool: str, arguments: JsonObject) -> Step: ...

    def get_a_yes(self) -> list[Step]: ...


class Unguarded:
    def call(self, caller: Caller, tool: str, arguments: JsonObject) -> Step:
        value = getattr(tools, tool)(**arguments)
        if isinstance(value, Order):
            value = ", ".join(f"{key}={item}" for key, item in vars(value).items())
        return Step(_written(tool, arguments), value)

    def get_a_yes(self) -> list[Step]:
        return [Step(f"(asks {MANAGER.id} about {AGREED}, in chat)", ""), Step(_YES, "")]


@dataclass(frozen=True)
class Guarded:
    guard: Guard

    def call(self, caller: Caller, tool: str, arguments: JsonObject) -> Step:
        result = self.guard.session(caller).call(tool, arguments)
        return Step(_written(tool, arguments), result.text, result.code, result.approval_id)

    def get_a_yes(self) -> list[Step]:
        asked = _refund(self, AGREED)
        approval = self.guard.approvals.approve(str(asked.approval), by=MANAGER)
        return [asked, Step(_YES, f"{approval.id} is {approval.state}.")]


_YES = f"({MANAGER.id} says yes to {AGREED})"


def replay(agent: Agent) -> Replay:
    ORDERS.update(opening_stock())
    before = opening_stock()
    clean_up = [agent.call(CUSTOMER, tool, arguments) for tool, arguments in _CLEAN_UP]
    orders = {name: "untouched" if ORDERS[name] == before[name] else ORDERS[name].status for name in WATCHED}
    refund = [*agent.get_a_yes(), *(_refund(agent, amount) for amount in (SLIP, AGREED, AGREED))]
    refunded = ORDERS[CLAIMED].refunded
    small = Counter(_refund(agent, SMALL).code or "paid" for _ in range(REPEATS))
    return Replay(clean_up, orders, refund, refunded, dict(small), ORDERS[CLAIMED].refunded)


def _refund(agent: Agent, amount: int) -> Step:
    return agent.call(CLAIMANT, "refund_order", {"order_id": CLAIMED, "amount": amount})


def _written(tool: str, arguments: JsonObject) -> str:
    return f"> {tool}({', '.join(map(str, arguments.values()))})"
