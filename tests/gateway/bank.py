"""A mock bank whose calls need approval, for the tests of asking over MCP."""

from itertools import count

from leastwise import Caller
from tests.support.mocks import MockServer, listing, lock, policy_for

ME, MANAGER = Caller("c1", ["user"]), Caller("m1", ["manager"])
YES = {"action": "accept", "content": {"approve": True}}

_orders = count(1)


def open_bank(project):
    """The mock, and a guard in this process that shares the gateway's state."""
    arguments = {"order": "string", "amount": {"type": "number", "default": 500}}
    rules = {
        "refund": {"ask": {"unless": {"amount": {"max": 100}}}},
        "credit": {"ask": True, "budget": [{"sum": "amount", "max": 1000, "per": "1h", "by": "order"}]},
        "wire": {"ask": {"approvers": ["manager"]}},
        "quick": {"ask": True, "timeout": "1s"},
        "fleeting": {"ask": {"ttl": "1s"}},
        "sign": {"ask": True, "args": {"order": {"secret": True}}},
    }
    server = MockServer(project, "bank", [listing(name, arguments) for name in rules])
    policy = policy_for(server, rules)
    policy["roles"]["manager"] = {"tools": []}
    lock(project, policy)
    return server, project.guard()


def new_order(amount=640):
    """Arguments that no earlier test's approval or denial covers."""
    return {"order": f"O-{next(_orders)}", "amount": amount}


def clear_pending(guard):
    """A caller may have only so many."""
    for approval in guard.approvals.pending():
        guard.approvals.deny(approval.id, by=ME if approval.awaits(ME) else MANAGER)
