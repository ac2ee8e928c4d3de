"""`suspend` and `resume`, in force on the very next call."""

import asyncio

import pytest

from leastwise import Caller
from tests.support.desk import BY_MANAGER, CLERK, MANAGER, NAMESAKE, OTHER_CLERK, OWN_ORDER, Desk

CALLS = {
    "the one": (CLERK, "a", "refund"),
    "other caller": (OTHER_CLERK, "a", "refund"),
    "other tenant": (NAMESAKE, "a", "refund"),
    "other agent": (CLERK, "b", "refund"),
    "no agent": (CLERK, None, "refund"),
    "other tool": (CLERK, "a", "credit"),
}


@pytest.mark.parametrize(
    ("target", "spared"),
    [
        ({"caller": "c1"}, ["other caller"]),
        ({"agent": "a"}, ["other agent", "no agent"]),
        ({"tool": "refund"}, ["other tool"]),
        ({"tool": "money"}, []),
        ({"everything": True}, []),
    ],
    ids=str,
)
def test_it_stops_just_its_target_in_another_guard_until_it_is_resumed(project, each_store, target, spared):
    desk = Desk(project, effect="read", pooled=True)
    operator = desk.another_guard()
    desk.acting_for(CLERK, agent="a").runs()
    operator.suspend(**target)
    for name, (caller, agent, tool) in CALLS.items():
        desk.acting_for(caller, agent=agent)
        desk.runs(tool) if name in spared else desk.refuses("suspended", tool)
    operator.resume(**target)
    desk.acting_for(CLERK, agent="a").runs()


def test_it_is_in_force_in_a_guard_that_last_saw_no_store(project):
    desk = Desk(project)
    assert desk.session.decide("refund").verdict == "allow"
    desk.another_guard().suspend(everything=True)
    assert desk.session.decide("refund").code == "suspended"


@pytest.mark.parametrize("effect", ["read", "write"])
def test_one_that_comes_while_the_call_is_being_checked_stops_it(project, each_store, effect):
    def load(order_id):
        if order_id == "8":
            operator.suspend(caller=CLERK)
        return {"owner": "c1"}

    desk = Desk(project, effect=effect, args=OWN_ORDER, load=load)
    operator = desk.another_guard()
    desk.runs(order_id="7")
    desk.refuses("suspended", order_id="8")


def test_a_suspended_call_loads_asks_and_spends_nothing(project):
    loaded = []
    rule = {"args": OWN_ORDER, "ask": BY_MANAGER, "budget": {"calls": 1, "per": "1h"}}
    desk = Desk(project, load=lambda order_id: loaded.append(order_id) or {"owner": "c1"}, **rule)
    given = desk.approved(order_id="7")
    desk.guard.suspend(caller=CLERK)
    desk.restart(**rule)
    desk.refuses("suspended", order_id="7")
    assert asyncio.run(desk.session.acall("refund", {"order_id": "8"})).code == "suspended"
    assert (loaded, [approval.id for approval in desk.approvals.recent()]) == (["7"], [given])
    desk.guard.resume(caller=CLERK)
    desk.runs(order_id="7")


def test_it_does_not_reveal_a_tool_that_is_not_held(project):
    desk = Desk(project).acting_for(MANAGER)
    desk.guard.suspend(tool="refund")
    desk.refuses("unknown_tool")


def test_resuming_one_leaves_the_others(project, each_store):
    desk = Desk(project)
    desk.guard.suspend(caller="c1")
    desk.guard.suspend(everything=True)
    desk.guard.resume(everything=True)
    desk.refuses("suspended")
    with pytest.raises(ValueError, match=r"no suspension of everything\. Suspended now: the caller c1"):
        desk.guard.resume(everything=True)


def test_a_caller_can_be_suspended_whatever_their_id_holds(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    asked = desk.asks()
    for name in (7, " ", "a\u200cb", "a\nb", "a\0b", "x" * 1500):
        caller = Caller(name, ["clerk", "manager"], "acme")
        desk.guard.suspend(caller=name)
        desk.acting_for(caller).refuses("suspended")
        with pytest.raises(ValueError, match="they are suspended"):
            desk.approvals.approve(asked, by=caller)
        desk.guard.resume(caller=caller)
    assert desk.guard.suspensions() == []


def test_the_operator_sees_who_and_why_and_the_model_does_not(project, each_store):
    desk = Desk(project)
    desk.guard.suspend(caller="c1", reason="stolen laptop", by=MANAGER)
    desk.guard.suspend(caller="c1", reason="again")
    [it] = desk.guard.suspensions()
    assert (it.kind, it.name, it.reason, it.by) == ("caller", "c1", "stolen laptop", "m1")
    text = desk.refuses("suspended").text
    assert text == "Calls are suspended, so the call did not run. Only an operator can lift that. Tell the user."
    desk.guard.resume(caller="c1", by="ops")
    acts = [(row["event"], row["by"]) for row in desk.on_record("suspended", "resumed")]
    assert acts == [("suspended", "m1"), ("suspended", "host"), ("resumed", "ops")]
    assert desk.on_record("call")[0]["cause"] == "the caller c1 was suspended by m1: stolen laptop"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({}, "exactly one"),
        ({"caller": "c1", "tool": "refund"}, "exactly one"),
        ({"caller": "c1", "everything": True}, "exactly one"),
        ({"caller": ""}, "not be empty"),
        ({"caller": ["c1"]}, "text or an integer"),
        ({"tool": "refnud"}, "Did you mean `refund`"),
        ({"agent": "payor"}, "Did you mean `payer`"),
        ({"caller": "c1", "reason": "a\nb"}, "one line"),
    ],
)
def test_a_suspension_that_would_stop_nothing_is_an_error(project, target, message):
    guard = Desk(project, sections={"agents": {"payer": {"tools": ["refund"]}}}).guard
    with pytest.raises(ValueError, match=message):
        guard.suspend(**target)
    assert guard.suspensions() == []


def test_what_has_left_the_policy_can_still_be_resumed(project):
    desk = Desk(project, sections={"agents": {"old": {"tools": ["refund"]}}})
    desk.guard.suspend(agent="old")
    desk.restart(sections={"agents": {"new": {"tools": ["refund"]}}})
    desk.guard.resume(agent="old")
    assert desk.guard.suspensions() == []


def test_a_set_that_was_suspended_under_a_broken_policy_can_be_resumed(project):
    desk = Desk(project, pooled=True)
    project.write_policy("tools: [")
    assert project.run("suspend", "--tool", "money").returncode == 0
    desk.restart(pooled=True)
    assert [it.name for it in desk.guard.suspensions()] == ["money"]
    desk.guard.resume(tool="money")
    assert desk.guard.suspensions() == []
