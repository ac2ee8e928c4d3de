"""An agent cannot bury the approver."""

from leastwise.core import limits
from leastwise.guard.drivers import drive
from tests.support.desk import BY_MANAGER, CLERK, MANAGER, NAMESAKE, OTHER_CLERK, OWN_ORDER, Desk, at_once

OVER_100 = {"unless": {"amount": {"max": 100}}, **BY_MANAGER}


def test_a_caller_has_only_so_many_requests_pending(project, each_store):
    desk = Desk(project, ask=OVER_100)
    asked = [desk.asks(note=str(number)) for number in range(limits.PENDING_APPROVALS)]
    refusal = desk.refuses("over_budget", note="one more")
    assert ("unanswered" in refusal.text, refusal.approval_id) == (True, None)
    assert desk.session.decide("refund", {"note": "one more"}).code == "over_budget"
    assert desk.asks(note="0") == asked[0]
    desk.runs(amount=5)

    desk.acting_for(CLERK, agent="another", id="another").refuses("over_budget", "credit")
    desk.acting_for(OTHER_CLERK).asks()
    desk.acting_for(NAMESAKE).asks()
    desk.approvals.deny(asked[0], by=MANAGER)
    desk.acting_for(CLERK).asks(note="one more")


def test_the_cap_holds_among_threads_and_expiry_makes_room(project, each_store, clock, monkeypatch):
    monkeypatch.setattr(limits, "PENDING_APPROVALS", 3)
    desk = Desk(project, ask=BY_MANAGER)
    results = at_once(8, lambda number: desk.session.call("refund", {"amount": number}))
    assert sorted(result.code for result in results) == ["approval_required"] * 3 + ["over_budget"] * 5
    clock.advance(hours=1)
    desk.asks()


def test_at_the_cap_a_request_can_be_replaced_but_a_cancelled_one_not_revived(project, monkeypatch):
    monkeypatch.setattr(limits, "PENDING_APPROVALS", 1)
    desk = Desk(project, ask=BY_MANAGER, args=OWN_ORDER)
    drive(desk.approvals.cancelling(desk.asks(order_id="8"), CLERK))
    first = desk.asks(order_id="7")
    desk.refuses("over_budget", order_id="8")
    desk.orders["7"]["total"] = 1
    assert desk.asks(order_id="7") != first


def test_requests_that_end_unanswered_count_for_an_hour(project, each_store, clock, monkeypatch):
    monkeypatch.setattr(limits, "UNANSWERED_PER_HOUR", 3)
    desk = Desk(project, ask=BY_MANAGER | {"ttl": "1m"}, args=OWN_ORDER)
    for _ in range(4):
        desk.approved(order_id="7")
        desk.runs(order_id="7")
    drive(desk.approvals.cancelling(desk.asks(order_id="8"), CLERK))
    desk.asks(order_id="7")
    desk.orders["7"]["total"] = 1
    desk.asks(order_id="7")
    clock.advance(minutes=59)
    desk.refuses("over_budget", order_id="7")
    clock.advance(minutes=1)
    desk.asks(order_id="7")


def test_withdrawing_frees_a_pending_place_but_not_the_hours_count(project, each_store, clock, monkeypatch):
    monkeypatch.setattr(limits, "PENDING_APPROVALS", 1)
    monkeypatch.setattr(limits, "UNANSWERED_PER_HOUR", 3)
    desk = Desk(project, ask=BY_MANAGER)
    desk.approvals.deny(desk.asks(amount=10), by=MANAGER)
    desk.approvals.deny(desk.approved(amount=11), by=CLERK)
    for amount in range(3):
        asked = desk.asks(amount=amount)
        desk.refuses("over_budget", amount=9)
        desk.approvals.deny(asked, by=CLERK)
    assert desk.state(asked) == "denied"
    desk.refuses("over_budget", amount=9)
    clock.advance(hours=1)
    desk.asks(amount=9)


def test_a_call_too_large_to_show_whole_is_refused_and_never_cut(project):
    desk = Desk(project, ask=BY_MANAGER, args={"pin": {"secret": True}})
    assert "256 KiB" in desk.refuses("out_of_bounds", note="é" * (limits.APPROVAL_BYTES // 2)).text
    assert desk.approvals.recent() == []
    desk.asks(pin="x" * limits.APPROVAL_BYTES)


def test_large_requests_that_a_client_declines_at_once_cannot_fill_the_disk(project, monkeypatch):
    monkeypatch.setattr(limits, "AUDIT_BYTES_PER_DAY", 250_000)
    desk = Desk(project, ask=True).acting_for(CLERK, confirm=lambda _: False)
    for number in range(2):
        desk.refuses("approval_denied", amount=number, note="x" * 100_000)
    for number in range(2, 5):
        desk.refuses("over_budget", amount=number, note="x" * 100_000)
    assert len(desk.approvals.recent()) == 3


def test_nor_can_cancelling_and_repeating_one_request(project, monkeypatch):
    monkeypatch.setattr(limits, "AUDIT_BYTES_PER_DAY", 3000)
    monkeypatch.setattr(limits, "REFUSALS_PER_MINUTE", 0)
    desk = Desk(project, ask=True)
    for _ in range(15):
        if asked := desk.session.call("refund").approval_id:
            drive(desk.approvals.cancelling(asked, CLERK))
    desk.refuses("over_budget")
