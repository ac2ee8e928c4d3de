"""A yes holds while the records that the call names stay as they were, and no longer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.approvals.forms import FORMS
from tests.support.desk import BY_MANAGER, MANAGER, OWN_ORDER, Desk

ASK_ABOUT_EVERY_FORM = """
import sys
from leastwise import Guard
from tests.approvals.forms import FORMS
from tests.support.desk import ARGUMENTS, CLERK
from tests.support.spies import Spy

tools = [Spy(name, ARGUMENTS).tool for name in ("refund", "credit")]
with Guard(sys.argv[1], tools=tools, records={"order": lambda form: FORMS[form]("paid")}) as guard:
    for form in FORMS:
        print(guard.session(CLERK).call("refund", {"order_id": form, "note": "a"}).approval_id)
"""


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_record_asks_again_and_an_unchanged_one_does_not(project, form):
    status, loaded = "paid", []

    def load(_):
        loaded.append(FORMS[form](status))  # Kept, so that no two loads have the same address.
        return loaded[-1]

    desk = Desk(project, ask=BY_MANAGER, args=OWN_ORDER, load=load)
    desk.approved(order_id="7")
    desk.runs(order_id="7")

    given = desk.approved(order_id="7")
    status = "refunded"
    assert desk.asks(order_id="7") != given


def test_another_process_finds_the_same_records_and_rule_unchanged(project):
    args = OWN_ORDER | {"note": {"one_of": ["a", "b", "c"], "matches": "[a-z]", "type": "string", "default": "a"}}
    ask = {"approvers": ["manager", "clerk"], "unless": {"extra": {"hosts": ["a.example", "b.example"]}}}
    desk = Desk(project, ask=ask, args=args, load=lambda form: FORMS[form]("paid"))
    here = [desk.asks(order_id=form, note="a") for form in FORMS]
    there = subprocess.run(
        [sys.executable, "-c", ASK_ABOUT_EVERY_FORM, project.policy],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert dict(zip(FORMS, there.stdout.split(), strict=True)) == dict(zip(FORMS, here, strict=True))


def test_the_order_of_keys_and_the_sharing_of_parts_are_no_change(project):
    desk = Desk(project, ask=BY_MANAGER, args=OWN_ORDER)
    address = {"lines": ["1 High St"]}
    desk.orders["7"] = {"owner": "c1", "bill_to": address, "ship_to": address}
    desk.approved(order_id="7")
    desk.orders["7"] = {"ship_to": {"lines": ["1 High St"]}, "bill_to": address, "owner": "c1"}
    desk.runs(order_id="7")


def test_two_records_that_trade_states_have_changed(project):
    desk = Desk(project, ask=BY_MANAGER, args={"lines.of": {"record": "order"}})
    lines = [{"of": "7", "amount": 640}, {"of": "8", "amount": 1}]
    desk.orders["8"]["total"] = 1
    desk.approved(lines=lines)
    desk.orders.update({"7": desk.orders["8"], "8": desk.orders["7"]})
    desk.asks(lines=lines)


def test_a_record_that_only_unless_names_is_bound_too(project):
    desk = Desk(project, ask={"unless": OWN_ORDER | {"order.status": {"one_of": ["draft"]}}, **BY_MANAGER})
    desk.approved(order_id="7")
    desk.orders["7"]["total"] = 6400
    desk.asks(order_id="7")


def test_a_record_that_the_call_does_not_name_may_change(project):
    desk = Desk(project, ask=BY_MANAGER, args=OWN_ORDER)
    desk.approved(order_id="7")
    desk.orders["8"]["status"] = "refunded"
    desk.runs(order_id="7")


def test_an_outdated_yes_does_not_come_back_with_the_record(project, each_store):
    desk = Desk(project, ask=BY_MANAGER, args=OWN_ORDER)
    given = desk.approved(order_id="7")
    desk.orders["7"]["status"] = "refunded"
    desk.asks(order_id="7")
    desk.orders["7"]["status"] = "paid"
    desk.asks(order_id="7")
    assert desk.state(given) == "outdated"
    assert len(desk.approvals.pending()) == 1


def test_a_denial_stands_although_the_record_changes(project):
    desk = Desk(project, ask=BY_MANAGER, args=OWN_ORDER)
    desk.approvals.deny(desk.asks(order_id="7"), by=MANAGER)
    desk.orders["7"]["note"] = "touched by the agent"
    desk.refuses("approval_denied", order_id="7")
