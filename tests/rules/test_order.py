"""Order in the file never matters."""

from itertools import product
from random import Random

import pytest

from leastwise import Caller
from tests.rules.trial import NUMBER, TEXT
from tests.support.spies import Spy

ORDERS = {"mine": {"owner": "c1", "total": 50}, "shared": {"team": "red", "total": 500}, "theirs": {"owner": "c2"}}
POLICY = {
    "records": {"order": {"belongs": [{"owner": "caller.id"}, {"team": "red"}]}},
    "tools": {
        "refund": {
            "effect": "write",
            "args": [
                {"order_id": {"record": "order"}, "n": {"min": 1, "max": "order.total"}, "via": {"bind": "card"}},
                {"order_id": {"record": "order"}, "n": {"max": 10}, "via": {"bind": "voucher"}},
            ],
            "ask": {"unless": [{"n": {"max": 60}}, {"order.total": {"max": 20}}]},
        }
    },
    "roles": {
        "clerk": {"tools": ["refund"], "narrow": {"refund": {"result": {"fields": ["a"]}}}},
        "audit": {
            "tools": ["refund"],
            "narrow": {"refund": {"args": {"n": {"max": 5}}, "result": {"fields": ["b"]}}},
            "records": {"order": "any"},
        },
    },
}


def shuffled(value, random):
    if isinstance(value, dict):
        return {key: shuffled(value[key], random) for key in random.sample(list(value), len(value))}
    return [shuffled(item, random) for item in random.sample(value, len(value))] if isinstance(value, list) else value


def behaviour(project, policy):
    refund = Spy("refund", {"order_id": TEXT, "n": NUMBER, "via": TEXT}, returns={"a": 1, "b": 2})
    guard = project.guard(policy, tools=[refund], records={"order": ORDERS.get})
    session = guard.session(Caller("c1", list(policy["roles"])))
    results = [session.call("refund", {"order_id": key, "n": n}) for key, n in product(ORDERS, (0, 5, 40, 100, 900))]
    assert {result.code for result in results} == {None, "out_of_bounds", "not_yours", "approval_required"}
    outcomes = [(result.code, result.code == "approval_required" or result.text) for result in results]
    return outcomes, refund.calls, session.tools()


@pytest.mark.parametrize("seed", range(6))
def test_a_shuffled_policy_lists_decides_and_answers_the_same(project, seed):
    assert behaviour(project, shuffled(POLICY, Random(seed))) == behaviour(project, POLICY)
