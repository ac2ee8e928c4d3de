"""Random calls under random budgets, against a plain list of what was spent."""

import random
from fractions import Fraction
from typing import NamedTuple

import pytest

from leastwise import Caller
from tests.support.desk import Desk

# The clock moves in whole hours, so the time that the test itself takes never decides a case.
HOURS = {"1h": 1, "3h": 3, "24h": 24}
AMOUNTS = [0, 0.1, 0.2, 0.7, 1, 2.5, 4]


class Call(NamedTuple):
    hour: int
    tool: str
    tenant: str
    caller: str
    conversation: str | None
    order_id: str
    amount: float


def has_room(budget, pooled, spent, call):
    def whose(it):
        by = {"caller": (it.tenant, it.caller), "caller.tenant": it.tenant, "order_id": it.order_id, "all": None}
        within = (it.tenant, it.caller, it.conversation) if budget["per"] == "session" else None
        return by[budget["by"]], within, pooled or it.tool

    hours = HOURS.get(budget["per"]) or (float("inf") if call.conversation else 24)
    counted = [it for it in (*spent, call) if whose(it) == whose(call) and call.hour - it.hour < hours]
    if "calls" in budget:
        return len(counted) <= budget["calls"]
    return sum(Fraction(str(it.amount)) for it in counted) <= budget["max"]


def random_budget(chance):
    size = chance.choice([{"calls": chance.randint(2, 5)}, {"sum": "amount", "max": chance.randint(3, 8)}])
    by = chance.choice(["caller", "caller.tenant", "order_id", "all"])
    per = chance.choice([*HOURS, "session"])
    return size | {"per": per, "by": "caller" if per == "session" and by != "order_id" else by}


@pytest.mark.parametrize("seed", range(8))
def test_the_guard_allows_just_what_the_list_has_room_for(project, each_store, clock, seed):
    chance = random.Random(seed)
    pooled, shared = bool(seed % 2), random_budget(chance)
    own = {role: [random_budget(chance) for _ in range(chance.randint(1, 2))] for role in ("a", "b")}
    names = ["money"] if pooled else ["refund", "credit"]

    def policy():
        narrow = {role: {name: {"budget": chance.sample(it, len(it))} for name in names} for role, it in own.items()}
        roles = {role: {"tools": names, "narrow": narrow[role]} for role in own}
        return {"pooled": pooled, "budget": shared, "roles": roles}

    desk, spent, hour, steps = Desk(project, **policy()), [], 0, 120
    for step in range(steps):
        if step % 40 == 39:
            edited = chance.choice([shared, *own["a"], *own["b"]])
            edited["calls" if "calls" in edited else "max"] = chance.randint(1, 6)
            edited["per"] = edited["per"] if edited["per"] == "session" else chance.choice(list(HOURS))
            desk.restart(**policy())
        hours = chance.choices([0, 1, 23], [85, 12, 3])[0]
        clock.advance(hours=hours)
        hour += hours
        options = ["refund", "credit"], ["acme", "globex"], ["c1", "c2"], [None, "x"], ["7", "8"], AMOUNTS
        call, roles = Call(hour, *map(chance.choice, options)), chance.choice([["a"], ["b"], ["a", "b"]])

        desk.acting_for(Caller(call.caller, roles, call.tenant), id=call.conversation)
        if any(all(has_room(budget, pooled, spent, call) for budget in (shared, *own[role])) for role in roles):
            desk.runs(call.tool, order_id=call.order_id, amount=call.amount)
            spent.append(call)
        else:
            desk.refuses("over_budget", call.tool, order_id=call.order_id, amount=call.amount)
    assert 0 < len(spent) < steps
