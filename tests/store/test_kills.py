"""A process may die at any moment of a call."""

from contextlib import suppress
from itertools import count, groupby

from leastwise import Caller
from tests.store import processes
from tests.store.processes import others


def dies_at(step, till, *call):
    with others(till, 1) as [other], suppress(EOFError):
        assert other.do(processes.call_and_die, step, *call) == "ok"
        return False
    return True


def refunds(till):
    return till.ran.count(("refund", 60))


def test_a_kill_at_any_step_loses_no_spend_and_no_row_and_repeats_nothing(till):
    fates = []
    for step in count():
        caller, before = Caller(f"killed at {step}", ["clerk"]), refunds(till)
        till.approve("refund", 60, caller)
        died = dies_at(step, till, "refund", 60, caller)

        acted = refunds(till) - before
        recorded = tuple(status for _, _, status in till.admitted(caller))
        has_spent = till.guard.session(caller).decide("refund", {"amount": 100}).code == "over_budget"
        repeated = till.call("refund", 60, caller)
        fates.append((recorded, has_spent, acted, repeated, refunds(till) - before))
        if not died:
            break

    assert [fate for fate, _ in groupby(fates)] == [
        ((), False, 0, "ok", 1),
        (("unknown",), True, 0, "approval_required", 0),
        (("unknown",), True, 1, "approval_required", 1),
        (("ok",), True, 1, "approval_required", 1),
    ]
