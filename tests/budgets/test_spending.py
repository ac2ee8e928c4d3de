"""What a call spends, and when there is no room for it."""

import asyncio
from decimal import Decimal

import pytest

from leastwise import Caller, Tool
from tests.support.desk import BY_MANAGER, CLERK, MANAGER, OWN_ORDER, Desk, at_once

HUNDRED = {"sum": "amount", "max": 100, "per": "24h"}
LINES = {"lines.of": {"record": "order"}}


def test_small_calls_add_up_to_the_limit_and_no_further(project, each_store):
    desk = Desk(project, budget=HUNDRED)
    desk.runs(amount=60)
    assert desk.refuses("over_budget", amount=40.01).status == "denied"
    desk.runs(amount="40")
    desk.refuses("over_budget", amount=1e-30)
    desk.runs(amount=0)


@pytest.mark.parametrize("effect", ["read", "write"])
def test_calls_are_counted(project, each_store, effect):
    desk = Desk(project, effect=effect, budget={"calls": 2, "per": "1m"})
    desk.runs()
    desk.runs()
    desk.refuses("over_budget")


@pytest.mark.parametrize(
    ("limit", "amounts", "one_more"),
    [(0.3, [0.1, 0.2], 1e-17), (1, [0.1] * 10, 1e-17), (10**30 + 1, [10**30, 1], 1), (10**40, [5e-324], 1e40)],
)
def test_decimals_are_exact(project, each_store, limit, amounts, one_more):
    desk = Desk(project, budget=HUNDRED | {"max": limit})
    for amount in amounts:
        desk.runs(amount=amount)
    desk.refuses("over_budget", amount=one_more)


@pytest.mark.parametrize("budget", [HUNDRED | {"max": 0}, {"calls": 0, "per": "1h"}])
def test_zero_allows_nothing(project, budget):
    Desk(project, budget=budget).refuses("over_budget", amount=0)


def test_a_negative_or_missing_amount_is_refused_and_gives_nothing_back(project):
    desk = Desk(project, budget=HUNDRED | {"sum": "extra"})
    desk.runs(extra=100)
    for amount in (-50, -1e-300, None, True, "5", [], [5, -5], [5, "5"], {"a": 5}):
        assert "must be a number, 0 or more" in desk.refuses("out_of_bounds", extra=amount).text
    desk.refuses("out_of_bounds")
    desk.refuses("over_budget", extra=1)


def test_a_sum_goes_through_a_list_whose_every_item_must_have_an_amount(project):
    desk = Desk(project, budget=HUNDRED | {"sum": "lines.amount"})
    desk.refuses("out_of_bounds", lines=[{"amount": 1}, {}])
    desk.refuses("out_of_bounds", lines=[{"amount": 500}, {"amount": -499}])
    desk.refuses("out_of_bounds", lines=[])
    desk.runs(lines=[{"amount": 30}, {"amount": 60}])
    desk.refuses("over_budget", lines=[{"amount": 6}, {"amount": 6}])


def test_a_default_is_spent_like_any_other_value(project):
    desk = Desk(project, schema={"amount": {"type": "number", "default": 60}}, budget=HUNDRED)
    desk.runs()
    desk.refuses("over_budget")


@pytest.mark.parametrize("total", [40, 40.0, "40.00", Decimal(40), [15, 25]])
def test_a_sum_may_be_a_records_field_which_counts_each_time_the_call_names_it(project, total):
    desk = Desk(project, args=LINES, budget=HUNDRED | {"sum": "order.total"})
    desk.orders["7"]["total"] = total
    desk.refuses("over_budget", lines=[{"of": "7"}] * 3)
    desk.runs(lines=[{"of": "7"}] * 2)
    desk.refuses("over_budget", lines=[{"of": "7"}])


def test_a_records_field_that_is_no_amount_is_refused(project):
    desk = Desk(project, args=LINES, budget=HUNDRED | {"sum": "order.total"})
    desk.orders["8"]["total"] = 1
    for total in (None, -1, "free", True, float("nan"), Decimal("Infinity"), {}):
        desk.orders["7"]["total"] = total
        desk.refuses("out_of_bounds", lines=[{"of": "7"}, {"of": "8"}])


def test_the_limit_may_be_a_records_field(project):
    desk = Desk(project, args=OWN_ORDER, budget=HUNDRED | {"max": "order.total", "by": "order_id"})
    desk.runs(order_id="7", amount=600)
    desk.refuses("over_budget", order_id="7", amount=41)
    desk.runs(order_id="8", amount=640)
    del desk.orders["7"]["total"]
    desk.refuses("out_of_bounds", order_id="7", amount=0)


@pytest.mark.parametrize("budget", [HUNDRED | {"max": "caller.quota"}, {"calls": "caller.quota", "per": "1h"}])
def test_the_limit_may_be_the_callers_and_one_that_is_not_set_allows_nothing(project, budget):
    desk = Desk(project, budget=budget)
    for quota, code in [(None, "out_of_bounds"), ("lots", "out_of_bounds"), (0, "over_budget"), (-1, "over_budget")]:
        desk.acting_for(Caller("c1", ["clerk"], attrs={"quota": quota})).refuses(code, amount=0)
    desk.acting_for(Caller("c1", ["clerk"], attrs={"quota": "1"})).runs(amount=1)
    desk.refuses("over_budget", amount=1)


def test_every_budget_must_have_room_and_a_refusal_by_one_spends_none(project, each_store):
    desk = Desk(project, budget=[HUNDRED, {"calls": 1, "per": "30d", "by": "order_id"}])
    desk.refuses("over_budget", order_id="7", amount=101)
    desk.runs(order_id="7", amount=50)
    desk.refuses("over_budget", order_id="7", amount=50)
    desk.runs(order_id="8", amount=50)


def test_a_call_that_does_not_run_spends_nothing(project):
    ask = {"unless": {"amount": {"min": 100}}, **BY_MANAGER}
    desk = Desk(project, args=OWN_ORDER | {"amount": {"min": 2}}, ask=ask, budget=HUNDRED)
    desk.refuses("not_yours", order_id="9", amount=100)
    desk.refuses("out_of_bounds", order_id="7", amount=1)
    desk.approved(order_id="7", amount=98)
    desk.approvals.deny(desk.asks(order_id="7", amount=99), by=MANAGER)
    desk.refuses("approval_denied", order_id="7", amount=99)
    assert desk.session.decide("refund", {"order_id": "7", "amount": 100}).verdict == "allow"
    desk.runs(order_id="7", amount=100)
    assert desk.session.decide("refund", {"order_id": "7", "amount": 100}).code == "over_budget"


def test_nobody_is_asked_about_a_call_with_no_room_and_a_yes_does_not_make_room(project, clock):
    desk = Desk(project, ask=BY_MANAGER, budget=HUNDRED | {"per": "10m"})
    desk.refuses("over_budget", amount=101)
    assert desk.approvals.recent() == []
    desk.approved(amount=60)
    desk.approved(amount=70)
    desk.runs(amount=60)
    desk.refuses("over_budget", amount=70)
    clock.advance(minutes=10)
    desk.runs(amount=70)


@pytest.mark.parametrize(("error", "code"), [(RuntimeError, "tool_failed"), (TimeoutError, "outcome_unknown")])
def test_a_tool_that_ran_and_failed_keeps_its_spend(project, error, code):
    def fail(_):
        raise error

    desk = Desk(project, budget=HUNDRED)
    working = desk.spies["refund"]
    desk.spies["refund"] = Tool("refund", input_schema=working.tool.input_schema, run=fail)
    desk.restart(budget=HUNDRED)
    assert desk.session.call("refund", {"amount": 100}).code == code
    desk.spies["refund"] = working
    desk.restart(budget=HUNDRED)
    desk.refuses("over_budget", amount=1)


def test_threads_and_tasks_that_race_never_pass_it(project, each_store):
    desk = Desk(project, pooled=True, budget=HUNDRED)
    sessions = [desk.session, desk.another_guard().session(CLERK)]

    def spend(number):
        session, words = sessions[number % 2], ("credit" if number % 3 else "refund", {"amount": 30})
        return (session.call(*words) if number < 5 else asyncio.run(session.acall(*words))).code

    assert at_once(10, spend).count("over_budget") == 7
    assert len(desk.ran) == 3
