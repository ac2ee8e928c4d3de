"""What a refusal says, and what a faulty budget is told at load."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.policy.faults import check_only_fault, refund
from tests.support.desk import CLERK, OWN_ORDER, Desk

HUNDRED = {"sum": "amount", "max": 100, "per": "24h"}


def test_it_says_what_is_left_and_when_more_frees_up(project, clock):
    desk = Desk(project, budget=HUNDRED)
    before = datetime.now(UTC).replace(microsecond=0)
    desk.runs(amount=60.25)
    after = datetime.now(UTC)
    clock.advance(hours=20)
    desk.runs(amount=10.25)
    words, _, when = desk.refuses("over_budget", amount=30).text.partition(", at ")
    assert words == (
        "This call is over a budget of 100 in `amount` per 24h, so it did not run."
        " 29.5 is left. More frees up in 4 hours"
    )
    assert before <= datetime.fromisoformat(when.replace(" UTC.", "Z")) - timedelta(days=1) <= after


@pytest.mark.parametrize(
    ("budget", "ending"),
    [
        (HUNDRED | {"max": 50}, r"50 in `amount` per 24h, .* 10 is left\. Waiting will not make room for it\."),
        (HUNDRED | {"per": "session"}, r"100 in `amount` per session, .* Waiting will not make room for it\."),
        ({"calls": 1, "per": "30d", "by": "order_id"}, r"1 call per 30d for each `order_id`, .* in 30 days, at .*"),
    ],
)
def test_it_says_which_budget_and_whether_waiting_can_help(project, budget, ending):
    desk = Desk(project, budget=budget).acting_for(CLERK, id="a")
    desk.runs(order_id="7", amount=40)
    text = desk.refuses("over_budget", order_id="7", amount=70).text
    assert re.fullmatch(f"This call is over a budget of {ending}", text), text


def test_of_several_with_no_room_it_names_the_one_that_holds_the_call_up_longest(project):
    desk = Desk(project, budget=[{"calls": 1, "per": "1m"}, HUNDRED])
    desk.runs(amount=60)
    assert "More frees up in 24 hours" in desk.refuses("over_budget", amount=60).text
    assert "Waiting will not make room" in desk.refuses("over_budget", amount=101).text


def test_it_does_not_give_away_a_records_field(project):
    desk = Desk(project, args=OWN_ORDER, budget=HUNDRED | {"max": "order.total"})
    assert desk.refuses("over_budget", order_id="7", amount=700).text == (
        "This call is over a budget of the order's total in `amount` per 24h, so it did not run."
        " Too little is left. Waiting will not make room for it."
    )


def test_the_operator_gets_the_budgets_line(project):
    desk = Desk(project, budget=[{"calls": 5, "per": "1h"}, HUNDRED])
    desk.refuses("over_budget", amount=101)
    [row] = desk.on_record()
    assert (row["status"], row["code"], row["role"]) == ("denied", "over_budget", "clerk")
    assert '"sum": "amount"' in project.policy.read_text().splitlines()[row["line"]]


POLICY = """
    version: 1
    records:
      order: {belongs: {owner: caller.id}}
    tools:
      refund:
        effect: write
        args: {extra: {secret: true}}
        budget: BUDGET # <-
"""


@pytest.mark.parametrize(
    ("budget", "message", "hint"),
    [
        ("[]", "`budget` is empty", "Leave it out for no limit"),
        ("100", "a budget", ""),
        ("{calls: 1}", "`per`", ""),
        ("{per: 1h}", "either `sum` and `max`, or `calls`", "{calls: 10, per: 24h}"),
        ("{sum: amount, per: 1h}", "either `sum` and `max`, or `calls`", ""),
        ("{calls: 1, max: 5, per: 1h}", "either `sum` and `max`, or `calls`", ""),
        ("{calls: 1, per: 1h, bye: all}", "`bye`", "`by`"),
        ("{calls: 1, per: day}", "`per`", "Or write `session`"),
        ("{calls: 1, per: 0s}", "`per`", "`30s`"),
        ("{calls: 1, per: 24}", "`per`", "`30s`"),
        ("{calls: 1, per: null}", "`per`", ""),
        ("{calls: -1, per: 1h}", "`calls`", ""),
        ("{calls: 1.5, per: 1h}", "`calls`", ""),
        ("{calls: true, per: 1h}", "`calls`", ""),
        ("{calls: null, per: 1h}", "`calls`", ""),
        ("{sum: amount, max: -1, per: 1h}", "`max`", "upwards from zero"),
        ("{sum: amount, max: .inf, per: 1h}", "`max`", ""),
        ("{sum: amount, max: null, per: 1h}", "`max`", ""),
        ("{sum: null, max: 1, per: 1h}", "`sum`", ""),
        ("{sum: [amount], max: 1, per: 1h}", "`sum`", ""),
        ("{sum: amuont, max: 1, per: 1h}", "has no argument `amuont`", "`amount`"),
        ("{sum: lines.amuont, max: 1, per: 1h}", "has no field `amuont`", "`amount`"),
        ("{sum: note, max: 1, per: 1h}", "`sum` cannot apply to `note`", "Name the numbers"),
        ("{sum: extra.price, max: 1, per: 1h}", "is secret", "Count `calls` instead"),
        ("{sum: order.total, max: 1, per: 1h}", "reads a record that `refund` does not name", "`record: order`"),
        ("{sum: amount, max: order.total, per: 1h}", "reads a record that `refund` does not name", ""),
        ("{calls: 1, per: 1h, by: order}", "has no argument `order`", "`order_id`"),
        ("{calls: 1, per: 1h, by: tags}", "`by` cannot apply to `tags`", "one value"),
        ("{calls: 1, per: 1h, by: null}", "`by`", ""),
        ("{calls: 1, per: 1h, by: [all]}", "`by`", ""),
        ("{calls: 1, per: 1h, by: caller.roles}", "`caller.roles` is a list", "one value"),
    ],
)
def test_a_faulty_budget_does_not_load(project, budget, message, hint):
    policy = POLICY.replace("BUDGET", budget)
    check_only_fault(project, policy, message, hint, tools=[refund()], records={"order": {}.get})
