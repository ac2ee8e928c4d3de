"""What a refusal says, and what a faulty budget is told at load."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from leastwise import Caller
from leastwise.store.books import StoreBooks
from tests.policy.faults import check_only_fault, refund
from tests.support.desk import CLERK, OWN_ORDER, Desk

HUNDRED = {"sum": "amount", "max": 100, "per": "24h"}


def test_it_says_what_is_left_and_when_there_will_be_room(project, clock):
    desk = Desk(project, budget=HUNDRED)
    before = datetime.now(UTC).replace(microsecond=0)
    desk.runs(amount=60.25)
    after = datetime.now(UTC)
    clock.advance(hours=20)
    desk.runs(amount=10.25)
    words, _, when = desk.refuses("over_budget", amount=30).text.partition(", at ")
    assert words == (
        "This call is over a budget of 100 in `amount` per 24h, so it did not run."
        " 29.5 is left. There will be room for it in 4 hours"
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
    assert "room for it in 24 hours" in desk.refuses("over_budget", amount=60).text
    assert "Waiting will not make room" in desk.refuses("over_budget", amount=101).text


@pytest.mark.parametrize(("amount", "hours"), [(1, 18), (2, 19), (10, 19), (11, 20), (50, 21), (61, 22), (100, 23)])
def test_the_wait_is_the_shortest_that_makes_room_for_this_call(project, each_store, clock, amount, hours):
    desk = Desk(project, pooled=True, budget=HUNDRED)
    for tool, spend in zip(["refund", "credit"] * 3, [1, 9, 20, 30, 39, 1], strict=True):
        desk.runs(tool, amount=spend)
        clock.advance(hours=1)
    assert f"room for it in {hours} hours" in desk.refuses("over_budget", amount=amount).text
    clock.advance(hours=hours, minutes=-1)
    desk.refuses("over_budget", amount=amount)
    clock.advance(minutes=1)
    desk.runs(amount=amount)


def test_the_wait_covers_spend_from_before_a_clock_was_set_back(project, clock):
    desk = Desk(project, budget=HUNDRED)
    for amount in (1, 1, 1, 96, 1):
        desk.runs(amount=amount)
        clock.advance(hours=1)
    clock.advance(hours=-10)
    assert "room for it in 32 hours" in desk.refuses("over_budget", amount=50).text


def two_roles(project, **budgets):
    roles = {name: {"tools": ["refund"], "narrow": {"refund": {"budget": it}}} for name, it in budgets.items()}
    return Desk(project, roles=roles).acting_for(Caller("c1", list(budgets)))


def test_of_several_roles_it_names_the_one_that_has_room_first(project):
    desk = two_roles(project, a=HUNDRED, b=HUNDRED | {"per": "5h"})
    desk.runs(amount=100)
    assert "room for it in 5 hours" in desk.refuses("over_budget", amount=1).text


def test_only_a_refusal_searches_for_the_wait_and_it_reads_few_rows(project, clock, monkeypatch):
    desk = two_roles(project, a=HUNDRED | {"max": 256}, b=HUNDRED | {"max": 400})
    for _ in range(256):
        desk.runs(amount=1)
        clock.advance(minutes=1)
    reads, spent = [], StoreBooks.spent
    monkeypatch.setattr(StoreBooks, "spent", lambda *given: reads.append(given) or spent(*given))
    desk.runs(amount=100)
    assert len(reads) == 2
    desk.refuses("over_budget", amount=200)
    assert len(reads) <= 4 + 2 * 20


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
        ("{calls: 1, per: 1m 30s}", "`per`", "one unit: `90s`"),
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
        ("{calls: 1, per: 1h, by: tenant}", "has no argument `tenant`", "write `caller.tenant`"),
        ("{calls: 1, per: 1h, by: order.id}", "reads a record that `refund` does not name", "`record: order`"),
        ("{calls: 1, per: session, by: all}", "`by: all` does nothing", "give `per` a duration"),
        ("{calls: 1, per: session, by: caller.tenant}", "`by: caller.tenant` does nothing", "Remove `by`"),
        ("{calls: 1, per: session, by: caller.team}", "`by: caller.team` does nothing", "Remove `by`"),
        ("{calls: 1, per: 1h, by: tags}", "`by` cannot apply to `tags`", "one value"),
        ("{calls: 1, per: 1h, by: null}", "`by`", ""),
        ("{calls: 1, per: 1h, by: [all]}", "`by`", ""),
        ("{calls: 1, per: 1h, by: caller.roles}", "`caller.roles` is a list", "one value"),
    ],
)
def test_a_faulty_budget_does_not_load(project, budget, message, hint):
    policy = POLICY.replace("BUDGET", budget)
    check_only_fault(project, policy, message, hint, tools=[refund()], records={"order": {}.get})
