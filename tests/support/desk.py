"""A refund desk under whatever rule a test gives it, with assertions that always look at whether the tool ran."""

import threading
from concurrent.futures import ThreadPoolExecutor

from leastwise import Caller
from tests.support.spies import Spy
from tests.support.waiting import PATIENCE

CLERK = Caller("c1", ["clerk"], "acme")
OTHER_CLERK = Caller("c2", ["clerk"], "acme")
NAMESAKE = Caller("c1", ["clerk"], "globex")
MANAGER = Caller("m1", ["manager"], "acme")

BY_MANAGER = {"approvers": ["manager"]}
OWN_ORDER = {"order_id": {"record": "order"}}

LINE = {"type": "object", "properties": {"of": {"type": "string"}, "amount": {"type": "number"}}}
ARGUMENTS = {
    "order_id": "string",
    "amount": "number",
    "note": "string",
    "pin": "string",
    "extra": {},
    "lines": {"type": "array", "items": LINE},
}


class Desk:
    """The tools are `refund` and `credit`, each under `rule`. Unless `roles` says otherwise, a clerk holds both."""

    def __init__(self, project, *, load=None, on_pending=None, schema=ARGUMENTS, **rule):
        self.project = project
        self.orders = {name: {"owner": "c1", "total": 640, "status": "paid"} for name in ("7", "8")}
        self.spies = {name: Spy(name, schema) for name in ("refund", "credit")}
        self._options = {"records": {"order": load or self.orders.get}, "on_pending": on_pending}
        self.guard = None
        self.restart(**rule)

    def restart(self, *, roles=None, sections=None, pooled=False, **rule):
        """A new guard on the same store, under a policy that is written afresh."""
        if self.guard:
            self.guard.close()
        rule = {"effect": "write", **rule}
        tools = {"sets": {"money": {"tools": list(self.spies), **rule}}} if pooled else {}
        policy = {
            "records": {"order": {"belongs": {"owner": "caller.id"}}},
            **(tools or {"tools": dict.fromkeys(self.spies, rule)}),
            "roles": {"clerk": {"tools": list(self.spies)}, "manager": {"tools": []}, **(roles or {})},
            **(sections or {}),
        }
        self.project.write_policy(policy)
        self.guard = self.another_guard()
        self.approvals = self.guard.approvals
        self.session = self.guard.session(CLERK) if "agents" not in policy else None

    def another_guard(self):
        return self.project.guard(tools=self.spies.values(), **self._options)

    def acting_for(self, caller, **options):
        self.session = self.guard.session(caller, **options)
        return self

    @property
    def ran(self):
        return [arguments for spy in self.spies.values() for arguments in spy.calls]

    def runs(self, tool="refund", /, **arguments):
        """The arguments that the tool was given."""
        before = len(self.ran)
        result = self.session.call(tool, arguments)
        assert (result.status, len(self.ran)) == ("ok", before + 1), result
        return self.spies[tool].calls[-1]

    def refuses(self, code, tool="refund", /, **arguments):
        before = len(self.ran)
        result = self.session.call(tool, arguments)
        assert len(self.ran) == before, f"{tool} ran with {arguments}"
        assert result.code == code, result
        return result

    def asks(self, tool="refund", /, **arguments):
        """The id of the approval."""
        result = self.refuses("approval_required", tool, **arguments)
        assert result.status == "pending"
        assert self.state(result.approval_id) == "pending"
        return result.approval_id

    def approved(self, tool="refund", /, **arguments):
        return self.approvals.approve(self.asks(tool, **arguments), by=MANAGER).id

    def state(self, approval_id):
        return self.approvals.get(approval_id).state

    def on_record(self, *events):
        return [row for row in self.guard.audit.entries() if not events or row["event"] in events]


def at_once(count, act):
    """What `act(0)`, `act(1)` and so on give, from threads that start together."""
    start = threading.Barrier(count, timeout=PATIENCE)

    def started(number):
        start.wait()
        return act(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(started, range(count)))
