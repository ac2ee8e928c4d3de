"""Over what time a budget counts, and for whom."""

import pytest

from leastwise import Caller, PolicyError
from tests.support.desk import BY_MANAGER, CLERK, NAMESAKE, OTHER_CLERK, OWN_ORDER, Desk
from tests.support.spies import Spy

ONCE = {"calls": 1, "per": "24h"}
HUNDRED = {"sum": "amount", "max": 100, "per": "24h"}


def holder(**rule):
    return {"tools": ["refund"], "narrow": {"refund": rule}}


def in_roles(*roles):
    return Caller("c1", roles, "acme")


@pytest.mark.parametrize(("per", "seconds"), [("300s", 300), ("15m", 900), ("1.5h", 5400), ("30d", 2_592_000)])
def test_the_window_rolls(project, each_store, clock, per, seconds):
    desk = Desk(project, budget=HUNDRED | {"per": per})
    desk.runs(amount=60)
    clock.advance(seconds=seconds - 60)
    desk.runs(amount=40)
    desk.refuses("over_budget", amount=1)
    clock.advance(seconds=60)
    desk.refuses("over_budget", amount=61)
    desk.runs(amount=60)


def test_two_windows_on_one_amount_each_hold_and_count_it_once(project, clock):
    desk = Desk(project, budget=[HUNDRED, HUNDRED | {"max": 50, "per": "1h"}])
    for _ in range(2):
        desk.runs(amount=50)
        desk.refuses("over_budget", amount=1)
        clock.advance(hours=1)
    desk.refuses("over_budget", amount=1)


def test_a_clock_that_is_set_back_frees_nothing(project, each_store, clock):
    desk = Desk(project, budget=HUNDRED)
    desk.runs(amount=50)
    clock.advance(days=-2)
    desk.runs(amount=50)
    desk.refuses("over_budget", amount=1)
    clock.advance(days=2)
    desk.refuses("over_budget", amount=1)


@pytest.mark.parametrize(
    ("by", "sharing"),
    [
        ({}, []),
        ({"by": "caller"}, []),
        ({"by": "caller.id"}, []),
        ({"by": "caller.tenant"}, [OTHER_CLERK]),
        ({"by": "all"}, [OTHER_CLERK, NAMESAKE]),
        ({"by": "order_id"}, [OTHER_CLERK, NAMESAKE]),
    ],
)
def test_by_says_who_shares_it_and_no_new_session_resets_it(project, by, sharing):
    desk = Desk(project, budget=ONCE | by)
    desk.runs(order_id="7")
    desk.acting_for(CLERK, id="new", agent="new").refuses("over_budget", order_id="7")
    for caller in (OTHER_CLERK, NAMESAKE):
        if caller in sharing:
            desk.acting_for(caller).refuses("over_budget", order_id="7")
        else:
            desk.acting_for(caller).runs(order_id="7")


def test_by_may_be_any_value_of_the_callers_and_one_without_it_is_refused(project):
    desk = Desk(project, budget=ONCE | {"by": "caller.team"})
    desk.acting_for(Caller("a", ["clerk"], attrs={"team": 7})).runs()
    desk.acting_for(Caller("b", ["clerk"], attrs={"team": "7"})).refuses("over_budget")
    desk.acting_for(Caller("c", ["clerk"], attrs={"team": "8"})).runs()
    desk.acting_for(CLERK).refuses("out_of_bounds")
    desk.restart(budget=ONCE | {"by": "caller.tenant"})
    desk.acting_for(Caller("a", ["clerk"])).refuses("out_of_bounds")


def test_by_an_argument_cannot_be_dodged_by_respelling_or_leaving_it_out(project):
    desk = Desk(project, budget=ONCE | {"by": "extra"})
    desk.runs(extra=7)
    for same in ("7", 7.0):
        desk.refuses("over_budget", extra=same)
    for not_one_value in (None, "", [7], {"id": 7}):
        assert "goes by `extra`" in desk.refuses("out_of_bounds", extra=not_one_value).text
    desk.refuses("out_of_bounds")
    desk.runs(extra=8)


def test_by_a_records_field_gives_every_spelling_of_its_id_one_budget(project):
    orders = {7: {"id": 7, "owner": "c1"}, 8: {"id": 8, "owner": "c1"}, 9: {"owner": "c1"}}
    desk = Desk(project, load=lambda text: orders[int(text)], args=OWN_ORDER, budget=ONCE | {"by": "order.id"})
    desk.runs(order_id="07")
    orders[7]["status"] = "refunded"
    for same in ("7", "07", " 7"):
        assert "for each `order.id`" in desk.refuses("over_budget", order_id=same).text
    desk.runs(order_id="8")
    assert "goes by the order's id" in desk.refuses("out_of_bounds", order_id="9").text


def test_by_cannot_be_read_as_both_an_argument_and_a_record(project):
    with pytest.raises(PolicyError, match="could mean the argument or the record"):
        Desk(
            project, schema={"order_id": "string", "order": "object"}, args=OWN_ORDER, budget=ONCE | {"by": "order.id"}
        )


def test_a_named_conversation_has_its_own_which_never_frees_up(project, each_store, clock):
    desk = Desk(project, budget=ONCE | {"per": "session"})
    desk.acting_for(CLERK, id="a").runs()
    desk.restart(budget=ONCE | {"per": "session"})
    clock.advance(days=400)
    desk.acting_for(CLERK, id="a", agent="another").refuses("over_budget")
    for caller, name in [(CLERK, "b"), (CLERK, None), (OTHER_CLERK, "a"), (NAMESAKE, "a")]:
        desk.acting_for(caller, id=name).runs()


def test_with_no_name_a_conversation_is_the_caller_and_agent_over_24_hours(project, clock):
    desk = Desk(project, budget=ONCE | {"per": "session"})
    desk.acting_for(CLERK, agent="a").runs()
    desk.acting_for(CLERK, agent="b").runs()
    desk.acting_for(CLERK, id="a").runs()
    clock.advance(hours=23, minutes=59)
    desk.acting_for(CLERK, agent="a").refuses("over_budget")
    clock.advance(minutes=1)
    desk.runs()


def test_by_divides_a_conversations_budget(project):
    desk = Desk(project, budget={"calls": 1, "per": "session", "by": "order_id"}).acting_for(CLERK, id="a")
    desk.runs(order_id="7")
    desk.runs(order_id="8")
    desk.refuses("over_budget", order_id="7")
    desk.acting_for(CLERK, id="b").runs(order_id="7")


def test_each_tool_has_its_own_and_a_set_pools_one(project, each_store):
    desk = Desk(project, budget=HUNDRED)
    desk.runs("refund", amount=60)
    desk.runs("credit", amount=60)
    desk.restart(pooled=True, budget=HUNDRED | {"max": 130})
    desk.refuses("over_budget", "credit", amount=11)
    desk.runs("refund", amount=10)
    desk.refuses("over_budget", "credit", amount=1)


@pytest.mark.parametrize(("narrowed", "is_pooled"), [("money", True), ("refund", False)])
def test_a_roles_budget_is_pooled_over_what_it_narrows(project, narrowed, is_pooled):
    desk = Desk(project, pooled=True, roles={"clerk": {"tools": ["money"], "narrow": {narrowed: {"budget": ONCE}}}})
    desk.runs("credit")
    if not is_pooled:
        desk.runs("refund")
    desk.refuses("over_budget", "refund")


def test_a_role_cannot_raise_the_tools_budget(project):
    desk = Desk(project, budget=HUNDRED, roles={"clerk": holder(budget=HUNDRED | {"max": 1000})})
    desk.refuses("over_budget", amount=101)


def test_spend_counts_whichever_role_allowed_it(project, each_store):
    roles = {"junior": holder(budget=HUNDRED | {"by": "order_id"}), "senior": holder(budget=HUNDRED | {"max": 150})}
    desk = Desk(project, roles=roles)
    desk.runs(order_id="7", amount=90)
    desk.runs(amount=-90)
    desk.acting_for(in_roles("junior")).refuses("over_budget", order_id="7", amount=11)
    desk.acting_for(in_roles("junior", "senior")).runs(order_id="7", amount=60)
    desk.refuses("over_budget", order_id="7", amount=1)


def test_one_roles_budget_never_combines_with_anothers_bounds(project):
    roles = {"wide": holder(budget=HUNDRED), "deep": holder(args={"amount": {"max": 10}})}
    desk = Desk(project, roles=roles).acting_for(in_roles("wide", "deep"))
    desk.runs(amount=100)
    desk.refuses("over_budget", amount=11)
    desk.runs(amount=10)


def test_a_role_that_asks_takes_over_when_anothers_budget_is_spent(project):
    roles = {"alone": holder(budget=HUNDRED), "overseen": holder(ask=BY_MANAGER)}
    desk = Desk(project, roles=roles).acting_for(in_roles("alone", "overseen"))
    desk.runs(amount=100)
    desk.approved(amount=1)
    desk.runs(amount=1)


@pytest.mark.parametrize(
    ("edited", "left"),
    [
        ([HUNDRED, ONCE | {"calls": 9}], 40),
        ([ONCE | {"calls": 9}, HUNDRED], 40),
        (HUNDRED | {"max": 200}, 140),
        (HUNDRED | {"per": "7d"}, 40),
        (HUNDRED | {"per": "1440m"}, 40),
        (HUNDRED | {"by": "caller.tenant"}, 40),
        (HUNDRED | {"by": "all"}, 40),
    ],
    ids=str,
)
def test_spend_survives_a_restart_under_an_edited_policy(project, edited, left):
    desk = Desk(project, budget=[HUNDRED, ONCE | {"calls": 9}])
    desk.runs(amount=60)
    desk.restart(budget=edited)
    desk.refuses("over_budget", amount=left + 1)
    desk.runs(amount=left)


def test_spend_survives_a_move_to_a_role_a_wider_window_and_a_lower_limit(project, each_store, clock):
    desk = Desk(project, budget=HUNDRED | {"per": "1h", "by": "order_id"})
    desk.runs(order_id="7", amount=60)
    clock.advance(days=2)
    desk.runs(order_id="7", amount=1)
    desk.restart(roles={"renamed": holder(budget=HUNDRED | {"per": "7d", "max": 50})})
    assert " 0 is left." in desk.acting_for(in_roles("renamed")).refuses("over_budget", amount=1).text


def test_each_spelling_of_one_records_id_shares_its_budget_and_other_records_do_not(project):
    stored = ["O-7", "O-70", "aB", "Ab"]
    lenient = {"o-7": "O-7", "O-007": "O-7", " O7 ": "O-7", "Ó-7": "O-7"}
    spy = Spy("refund", {"order_id": "string"})
    rule = {"effect": "write", "args": {"order_id": {"record": "order"}}, "budget": ONCE | {"by": "order_id"}}
    policy = {
        "records": {"order": {"belongs": {"owner": "caller.id"}}},
        "tools": {"refund": rule},
        "roles": {"clerk": {"tools": ["refund"]}},
    }
    guard = project.guard(policy, tools=[spy], records={"order": lambda it: {"id": lenient.get(it, it), "owner": "c1"}})
    session = guard.session(Caller("c1", ["clerk"]))
    codes = [session.call("refund", {"order_id": it}).code for it in (*stored, *lenient)]
    assert codes == [None] * len(stored) + ["over_budget"] * len(lenient)
    assert [call["order_id"] for call in spy.calls] == stored
