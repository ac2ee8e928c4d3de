"""Every state of an approval against every thing that can happen to it, through the library."""

from contextlib import suppress
from datetime import timedelta
from typing import get_args

import pytest

from leastwise import ApprovalError, Caller, PolicyError
from leastwise.core.approvals import State
from leastwise.guard.drivers import drive
from tests.support.desk import BY_MANAGER, CLERK, MANAGER, OWN_ORDER, Desk

EVENTS = ("approve", "deny", "cancel", "repeat", "change", "wait")
# fmt: off
AFTER = {
    "pending":   ("approved",  "denied",    "cancelled", "pending",  "outdated", "expired"),
    "cancelled": ("cancelled", "cancelled", "cancelled", "pending",  "outdated", "expired"),
    "approved":  ("approved",  "denied",    "approved",  "used",     "outdated", "expired"),
    "denied":    ("denied",) * 6,
    "used":      ("used",) * 6,
    "outdated":  ("outdated",) * 6,
    "expired":   ("expired",) * 6,
}
# fmt: on
WAY_TO = {
    "pending": (),
    "cancelled": ("cancel",),
    "approved": ("approve",),
    "denied": ("deny",),
    "used": ("approve", "repeat"),
    "outdated": ("change",),
    "expired": ("wait",),
}


class Life:
    def __init__(self, project, clock, state):
        self.desk, self.clock = Desk(project, ask=BY_MANAGER, args=OWN_ORDER), clock
        self.id = self.desk.asks(order_id="7")
        for event in WAY_TO[state]:
            getattr(self, event)()
        assert self.desk.state(self.id) == state

    def approve(self):
        self.desk.approvals.approve(self.id, by=MANAGER)

    def deny(self):
        self.desk.approvals.deny(self.id, by=MANAGER)

    def cancel(self):
        drive(self.desk.approvals.cancelling(self.id, CLERK))

    def repeat(self):
        self.desk.session.call("refund", {"order_id": "7"})

    def change(self):
        self.desk.orders["7"]["total"] += 1
        self.repeat()

    def wait(self):
        self.clock.advance(hours=1)


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("state", get_args(State.__value__))
def test_each_event_leads_where_the_table_says(project, clock, state, event):
    life = Life(project, clock, state)
    with suppress(ApprovalError):
        getattr(life, event)()
    after = AFTER[state][EVENTS.index(event)]
    assert life.desk.state(life.id) == after
    assert len(life.desk.ran) == (after == "used")


@pytest.mark.parametrize(
    ("state", "why"),
    [
        ("cancelled", "the call was cancelled"),
        ("expired", "it has expired"),
        ("outdated", "changed after it was asked for"),
        ("denied", "a denial is final"),
        ("used", "the call has run"),
        ("approved", "already approved"),
    ],
)
def test_a_late_approver_is_told_why_their_yes_did_nothing(project, clock, state, why):
    life = Life(project, clock, state)
    with pytest.raises(ApprovalError, match=why):
        life.approve()
    assert life.id not in [approval.id for approval in life.desk.approvals.pending()]


def test_a_denial_refuses_the_call_for_as_long_as_the_approval_would_have_lasted(project, each_store, clock):
    desk = Desk(project, ask=BY_MANAGER)
    asked = desk.asks()
    clock.advance(minutes=30)
    desk.approvals.deny(asked, by=MANAGER, reason="for the record only")
    desk.restart(ask=True)
    clock.advance(minutes=29)
    result = desk.acting_for(CLERK, id="a new conversation").refuses("approval_denied")
    assert (result.status, result.approval_id) == ("denied", asked)
    assert "for the record" not in result.text
    clock.advance(minutes=1)
    assert desk.asks() != asked


def test_a_denial_stands_when_a_role_that_need_not_ask_has_room_again(project, each_store, clock):
    roles = {
        "petty": {"tools": ["refund"], "narrow": {"refund": {"budget": {"calls": 1, "per": "1m"}}}},
        "clerk": {"tools": ["refund"], "narrow": {"refund": {"ask": BY_MANAGER}}},
    }
    desk = Desk(project, roles=roles).acting_for(Caller("c1", ["petty", "clerk"], "acme"))
    desk.runs(amount=1)
    desk.approvals.deny(desk.asks(amount=640), by=MANAGER)
    clock.advance(minutes=2)
    desk.refuses("approval_denied", amount=640)
    assert desk.session.decide("refund", {"amount": 640}).code == "approval_denied"
    desk.runs(amount=2)
    clock.advance(hours=1)
    desk.runs(amount=640)


@pytest.mark.parametrize(
    ("state", "ending"),
    [
        ("pending", "is pending. It covers this one call, until 20"),
        ("approved", "is approved. It covers this one call, until 20"),
        ("denied", "was denied by m1. This call is refused until 20"),
        ("used", "is used: it was approved, and the call has run."),
        ("cancelled", "is cancelled: the call was cancelled."),
        ("outdated", "is outdated: the record, the tool or the rule changed"),
        ("expired", "expired at 20"),
    ],
)
def test_its_text_says_how_it_stands_and_asks_for_a_yes_only_while_one_can_be_given(project, clock, state, ending):
    life = Life(project, clock, state)
    text = str(life.desk.approvals.get(life.id))
    assert f"Approval {life.id} {ending}" in text
    assert ("needs a yes" in text) == (state == "pending")


@pytest.mark.parametrize(("ttl", "minutes"), [({}, 60), ({"ttl": "15m"}, 15), ({"ttl": "2d"}, 2880)])
def test_a_yes_lasts_from_the_request_for_its_ttl(project, each_store, clock, ttl, minutes):
    desk = Desk(project, ask=BY_MANAGER | ttl)
    asked = [desk.asks(amount=1), desk.asks(amount=2)]
    clock.advance(minutes=minutes - 1)
    for approval_id in asked:
        desk.approvals.approve(approval_id, by=MANAGER)
    desk.runs(amount=1)
    clock.advance(minutes=1)
    assert desk.asks(amount=2) not in asked


def test_of_two_rules_the_shorter_ttl_holds(project):
    roles = {"clerk": {"tools": ["refund"], "narrow": {"refund": {"ask": {"ttl": "2h"}}}}}
    desk = Desk(project, ask={"ttl": "5m"}, roles=roles)
    approval = desk.approvals.get(desk.asks())
    assert approval.expires_at - approval.asked_at == timedelta(minutes=5)


@pytest.mark.parametrize("ttl", ["0s", "-1h", "soon", 60, "1w", "99999d", None])
def test_a_bad_ttl_does_not_load(project, ttl):
    with pytest.raises(PolicyError, match="`ttl`"):
        Desk(project, ask={"ttl": ttl})


def test_an_old_approval_is_dropped_a_day_after_it_expires(project, each_store, clock):
    desk = Desk(project, ask=BY_MANAGER)
    old = desk.asks()
    clock.advance(hours=24)
    newer = desk.asks()
    assert [(it.id, it.state) for it in desk.approvals.recent()] == [(old, "expired"), (newer, "pending")]
    clock.advance(hours=1, seconds=1)
    newest = desk.asks()
    assert [it.id for it in desk.approvals.recent()] == [newer, newest]
