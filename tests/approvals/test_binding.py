"""An approval covers one exact call by one caller, once."""

import pytest

from leastwise import Caller
from tests.support.desk import (
    ARGUMENTS,
    BY_MANAGER,
    CLERK,
    MANAGER,
    NAMESAKE,
    OTHER_CLERK,
    OWN_ORDER,
    Desk,
    at_once,
)
from tests.support.spies import Spy

OVER_100 = {"unless": {"amount": {"max": 100}}, **BY_MANAGER}
CALL = {"order_id": "7", "amount": 640}


def test_approving_runs_nothing_and_the_repeated_call_runs_once(project, each_store):
    desk = Desk(project, ask=OVER_100)
    first = desk.approved(**CALL)
    assert desk.ran == []
    assert desk.runs(**CALL) == CALL
    assert desk.state(first) == "used"
    assert desk.asks(**CALL) != first


def test_a_yes_covers_no_other_arguments_or_tool(project, each_store):
    desk = Desk(project, ask=OVER_100, args=OWN_ORDER)
    given = desk.approved(**CALL)
    changes = [{"amount": 6400}, {"amount": 640.01}, {"amount": 639}, {"order_id": "8"}, {"note": ""}, {"extra": None}]
    others = [desk.asks(**CALL | change) for change in changes] + [desk.asks("credit", **CALL)]
    assert len({given, *others}) == len(others) + 1
    desk.runs(**CALL)


@pytest.mark.parametrize(
    ("approved", "other"), [(1, True), (1, "1"), (0, None), ([1, 2], [2, 1]), ("\u00e9", "e\u0301"), (2**53, 2**53 + 1)]
)
def test_values_that_only_look_alike_are_different_calls(project, approved, other):
    desk = Desk(project, ask=BY_MANAGER)
    desk.approved(extra=approved)
    desk.asks(extra=other)


@pytest.mark.parametrize(("caller", "agent"), [(OTHER_CLERK, "a"), (NAMESAKE, "a"), (CLERK, "b"), (CLERK, None)])
def test_a_yes_covers_no_other_caller_tenant_or_agent(project, caller, agent):
    desk = Desk(project, ask=BY_MANAGER).acting_for(CLERK, agent="a")
    given = desk.approved(**CALL)
    assert desk.acting_for(caller, agent=agent).asks(**CALL) != given
    desk.acting_for(CLERK, agent="a", id="a later conversation").runs(**CALL)


def test_identical_requests_share_one_approval_however_they_are_spelled(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    first = desk.asks(amount=640, extra={"a": 1, "b": 2})
    assert desk.asks(extra={"b": 2, "a": 1.0}, amount="640", note=None) == first
    assert [approval.id for approval in desk.approvals.pending()] == [first]


@pytest.mark.parametrize("sent", [{}, {"amount": "500"}, {"amount": None}])
def test_the_approver_sees_the_final_values_and_exactly_those_run(project, sent):
    schema = {"amount": {"type": "number", "default": 500}, "by": "string", "path": "string"}
    desk = Desk(project, schema=schema, ask=OVER_100, args={"by": {"bind": "caller.id"}, "path": {"under": ["ws"]}})
    sent = sent | {"path": "ws/a/../b"}
    shown = desk.approvals.get(desk.approved(**sent)).arguments
    assert shown == {"amount": 500, "by": "c1", "path": str(project.folder / "ws" / "b")}
    assert desk.runs(**sent) == shown


def test_a_link_that_is_moved_after_the_yes_asks_again(project):
    desk = Desk(project, schema={"path": "string"}, ask=BY_MANAGER, args={"path": {"under": ["ws"]}})
    link = project.write("ws/a", "").with_name("link")
    link.symlink_to("a")
    desk.approved(path="ws/link")
    link.unlink()
    link.symlink_to("b")
    desk.asks(path="ws/link")


def test_parallel_requests_are_answered_apart(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    x, y = desk.asks(amount=1), desk.asks(amount=2)
    desk.approvals.deny(y, by=MANAGER)
    desk.approvals.approve(x, by=MANAGER)
    desk.refuses("approval_denied", amount=2)
    desk.runs(amount=1)


def test_the_repeated_call_is_checked_in_full(project):
    desk = Desk(project, ask=BY_MANAGER, args=OWN_ORDER | {"amount": {"max": "order.total"}})
    desk.approved(**CALL)
    desk.orders["7"]["total"] = 100
    desk.refuses("out_of_bounds", **CALL)
    desk.orders["7"]["owner"] = "c2"
    desk.refuses("not_yours", **CALL)
    desk.acting_for(Caller("c1", [], "acme")).refuses("unknown_tool", **CALL)


@pytest.mark.parametrize(
    "edit",
    [
        {"ask": {"approvers": ["clerk"]}},
        {"ask": OVER_100 | {"self": True}},
        {"ask": OVER_100 | {"unless": {"amount": {"max": 50}}}},
        {"args": {"amount": {"max": 5000}}},
        {"effect": "delete"},
    ],
)
def test_an_edit_to_the_deciding_rule_asks_again(project, edit):
    desk = Desk(project, ask=OVER_100)
    given = desk.approved(**CALL)
    desk.restart(**{"ask": OVER_100} | edit)
    assert "has changed" in desk.refuses("approval_required", **CALL).text
    assert desk.state(given) == "outdated"


def test_a_change_to_the_tools_definition_asks_again(project):
    desk = Desk(project, ask=OVER_100)
    desk.approved(**CALL)
    desk.spies["refund"] = Spy("refund", ARGUMENTS | {"amount": {"type": "number", "description": "In thousands"}})
    desk.restart(ask=OVER_100)
    desk.asks(**CALL)


def test_a_yes_under_one_role_is_no_yes_under_another(project):
    desk = Desk(project, ask=OVER_100, roles={"temp": {"tools": ["refund"]}})
    desk.approved(**CALL)
    desk.acting_for(Caller("c1", ["temp"], "acme")).asks(**CALL)


def test_a_yes_outlasts_a_restart_and_a_reordered_policy(project, each_store):
    def rule(order):
        unless = [dict(order([("amount", {"max": 100}), ("note", {"max_length": 5})])), {"amount": {"max": 1}}]
        return {
            "ask": {"unless": order(unless), "approvers": order(["manager", "clerk"])},
            "args": dict(order([("amount", {"min": 0}), *OWN_ORDER.items()])),
            "sections": {"records": {"order": {"belongs": dict(order([("owner", "caller.id"), ("status", "paid")]))}}},
        }

    desk = Desk(project, **rule(list))
    desk.approved(**CALL)
    desk.restart(**rule(lambda items: items[::-1]), roles={"unrelated": {"tools": ["credit"]}})
    desk.runs(**CALL)


def test_a_tool_that_fails_has_still_used_the_yes(project):
    desk = Desk(project, ask=BY_MANAGER)
    desk.spies["refund"] = Spy("refund", ARGUMENTS, returns=object())
    desk.restart(ask=BY_MANAGER)
    desk.approved(**CALL)
    assert desk.session.call("refund", CALL).code == "tool_failed"
    desk.asks(**CALL)


def test_threads_that_race_on_one_yes_run_it_once_and_share_one_new_request(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    sessions = [desk.session, desk.another_guard().session(CLERK)]
    desk.approved(**CALL)
    results = at_once(8, lambda number: sessions[number % 2].call("refund", CALL))
    assert desk.ran == [CALL]
    [waiting] = desk.approvals.pending()
    assert [result.approval_id for result in results if result.status != "ok"] == [waiting.id] * 7


def test_decide_reads_an_approval_but_neither_opens_nor_uses_one(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)

    def decided():
        decision = desk.session.decide("refund", CALL)
        return decision.verdict, decision.code, decision.approval_id

    assert decided() == ("ask", "approval_required", None)
    assert desk.approvals.recent() == []
    asked = desk.asks(**CALL)
    assert decided() == ("ask", "approval_required", asked)
    desk.approvals.approve(asked, by=MANAGER)
    assert decided() == decided() == ("allow", None, None)
    assert (desk.state(asked), desk.ran) == ("approved", [])
    desk.approvals.deny(asked, by=MANAGER)
    assert decided() == ("deny", "approval_denied", asked)
