"""Access that ends."""

from datetime import timedelta
from decimal import Decimal
from types import MappingProxyType

import pytest

from leastwise import Caller, GrantError
from tests.support.desk import BY_MANAGER, MANAGER, OWN_ORDER, Desk, at_once

HELPER = Caller("c1", ["support"], "acme")
SUPPORT = {"tools": [], "grantable": ["refund"]}
UNBOUNDED = [{}, [{}], [{"amount": {"max": 5}}, {}], {"amount": {}}, {"amount": {"optional": True}}]
UNBOUNDED += [{"lines": {"each": {}}}]


def desk_for(project, support=SUPPORT, **rule):
    return Desk(project, roles={"support": support}, **rule).acting_for(HELPER)


def grant(desk, tool="refund", **terms):
    return desk.session.grant(tool, **{"ttl": "30m", "reason": "ticket 812"} | terms)


def listed(session):
    return [tool.name for tool in session.tools()]


@pytest.mark.parametrize("ttl", ["30m", timedelta(minutes=30)])
def test_a_tool_is_listed_and_callable_only_while_it_is_granted(project, each_store, clock, ttl):
    desk = desk_for(project)
    desk.refuses("unknown_tool")
    assert listed(desk.session) == []
    grant(desk, ttl=ttl)
    clock.advance(minutes=29)
    desk.runs()
    assert listed(desk.session) == desk.session.held == ["refund"]
    desk.refuses("unknown_tool", "credit")
    clock.advance(minutes=1)
    desk.refuses("unknown_tool")
    assert listed(desk.session) == desk.guard.grants.active() == []


def test_another_guard_follows_its_start_and_its_end_at_once(project, each_store):
    desk = desk_for(project, effect="read")
    desk.refuses("unknown_tool")
    elsewhere = desk.another_guard()
    given = elsewhere.session(HELPER).grant("refund", ttl="1h", reason="ticket 812")
    desk.runs()
    assert elsewhere.grants.revoke(given.id).id == given.id
    desk.refuses("unknown_tool")


def test_it_ends_with_its_block_however_that_ends(project):
    desk = desk_for(project)
    with grant(desk):
        desk.runs()
    desk.refuses("unknown_tool")
    with pytest.raises(ZeroDivisionError), grant(desk):
        _ = 1 / 0
    desk.refuses("unknown_tool")


def test_leaving_a_block_ends_only_its_own_grant_even_one_that_is_used_up(project):
    desk = desk_for(project)
    with grant(desk, uses=1):
        desk.runs()
        grant(desk)
    desk.runs()


def test_only_a_call_that_runs_takes_a_use(project, each_store):
    desk = desk_for(project, args={"amount": {"max": 500}}, budget={"sum": "amount", "max": 100, "per": "1h"})
    grant(desk, uses=2)
    desk.refuses("out_of_bounds", amount=501)
    desk.refuses("over_budget", amount=101)
    assert desk.session.decide("refund", {"amount": 1}).verdict == "allow"
    desk.runs(amount=1)
    assert [it.uses_left for it in desk.guard.grants.active()] == [1]
    desk.runs(amount=1)
    assert listed(desk.session) == desk.guard.grants.active() == []
    desk.refuses("unknown_tool", amount=1)


def test_threads_that_race_take_no_more_uses_than_there_are(project, each_store):
    desk = desk_for(project, effect="read")
    sessions = [desk.session, desk.another_guard().session(HELPER)]
    grant(desk, uses=3)
    assert at_once(8, lambda number: sessions[number % 2].call("refund").code).count("unknown_tool") == 5
    assert len(desk.ran) == 3


def test_no_use_is_taken_by_a_call_that_a_role_or_an_unlimited_grant_allows(project):
    roles = {"support": SUPPORT, "petty": {"tools": ["refund"], "narrow": {"refund": {"args": {"amount": {"max": 5}}}}}}
    desk = Desk(project, roles=roles).acting_for(Caller("c1", ["support", "petty"], "acme"))
    grant(desk, uses=1, ttl="5m")
    grant(desk, args={"amount": {"max": 50}})
    for amount in (5, 50, 500):
        desk.runs(amount=amount)
    desk.refuses("out_of_bounds", amount=500)


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_a_grant_that_ends_while_the_call_is_being_checked_does_not_serve_it(project, each_store, clock, ending):
    def load(_):
        given.revoke() if ending == "revoked" else clock.advance(hours=1)
        return {"owner": "c1"}

    desk = desk_for(project, effect="read", args=OWN_ORDER, load=load)
    given = grant(desk)
    desk.refuses("unknown_tool", order_id="7")


def test_its_arguments_only_tighten_and_are_advertised(project, each_store):
    desk = desk_for(project, args={"amount": {"min": 1, "max": 500}})
    grant(desk, args={"amount": {"min": -5, "max": 50}, "order_id": {"one_of": ["7"]}})
    desk.runs(order_id="7", amount=50)
    for arguments in ({"order_id": "7", "amount": 51}, {"order_id": "7", "amount": 0}, {"amount": 5}):
        desk.refuses("out_of_bounds", **arguments)
    schema = desk.session.tools()[0].input_schema["properties"]
    assert (schema["amount"]["minimum"], schema["amount"]["maximum"], schema["order_id"]["enum"]) == (1, 50, ["7"])


def test_its_arguments_take_the_policys_whole_vocabulary(project):
    desk = desk_for(project)
    grant(desk, args=[OWN_ORDER | {"amount": {"max": "order.total"}, "note": {"bind": "caller.id"}}])
    assert desk.runs(order_id="7", amount=640)["note"] == "c1"
    desk.refuses("out_of_bounds", order_id="7", amount=641)
    desk.refuses("not_yours", order_id="9", amount=1)


def test_any_one_bound_is_enough_to_tighten_it(project):
    desk = desk_for(project)
    for args in ({"note": {"bind": "x"}}, {"lines.amount": {"total": {"max": 5}}}, {"extra": {"each": {"max": 5}}}):
        assert grant(desk, args=args).args


def test_its_arguments_may_hold_the_hosts_own_values(project):
    desk = desk_for(project)
    grant(desk, args=MappingProxyType({"amount": {"max": Decimal("19.99")}}))
    desk.runs(amount=19.99)
    desk.refuses("out_of_bounds", amount=20)


def test_two_grants_do_not_combine(project):
    desk = desk_for(project)
    grant(desk, args={"order_id": {"one_of": ["7"]}, "amount": {"max": 500}})
    grant(desk, args={"order_id": {"one_of": ["8"]}, "amount": {"max": 5}})
    desk.runs(order_id="7", amount=500)
    desk.runs(order_id="8", amount=5)
    desk.refuses("out_of_bounds", order_id="8", amount=500)


def test_it_is_under_the_roles_own_limits(project):
    narrow = {"args": {"amount": {"max": 50}}, "ask": BY_MANAGER, "budget": {"calls": 1, "per": "1h"}}
    desk = desk_for(project, SUPPORT | {"narrow": {"refund": narrow}}, args=OWN_ORDER)
    grant(desk, uses=1, args={"amount": {"max": 5000}})
    desk.refuses("out_of_bounds", order_id="7", amount=51)
    desk.refuses("not_yours", order_id="9", amount=50)
    desk.approved(order_id="7", amount=50)
    desk.runs(order_id="7", amount=50)
    grant(desk)
    desk.refuses("over_budget", order_id="7", amount=1)


def test_a_yes_does_not_outlive_the_grant(project):
    desk = desk_for(project, ask=BY_MANAGER)
    with grant(desk):
        desk.approved()
    desk.refuses("unknown_tool")


def test_it_is_within_the_agent_and_only(project):
    agents = {"agents": {"payer": {"tools": ["refund", "credit"]}, "reader": {"tools": ["credit"]}}}
    desk = Desk(project, roles={"support": SUPPORT}, sections=agents).acting_for(HELPER, agent="reader")
    grant(desk)
    desk.refuses("unknown_tool")
    desk.acting_for(HELPER, agent="payer", only=["credit"]).refuses("unknown_tool")
    desk.acting_for(HELPER, agent="payer").runs()


def test_it_serves_no_other_caller_tenant_or_role(project, each_store):
    desk = Desk(project, roles={"support": SUPPORT, "temp": SUPPORT}).acting_for(HELPER)
    grant(desk)
    others = [("c2", ["support"], "acme"), ("c1", ["support"], "globex"), ("c1", ["support"]), ("c1", ["temp"], "acme")]
    for other in others:
        desk.acting_for(HELPER).runs()
        desk.acting_for(Caller(*other)).refuses("unknown_tool")


def test_a_set_shares_its_uses(project):
    desk = desk_for(project, {"tools": [], "grantable": ["money"]}, pooled=True)
    with grant(desk, "credit"):
        assert desk.session.held == ["credit"]
    grant(desk, "money", uses=2)
    desk.runs("refund")
    desk.runs("credit")
    desk.refuses("unknown_tool", "refund")


def test_of_a_set_it_covers_only_what_was_grantable_at_the_time(project):
    desk = desk_for(project, pooled=True)
    assert grant(desk, "money").tools == ("refund",)
    desk.restart(pooled=True, roles={"support": {"tools": [], "grantable": ["money"]}})
    desk.acting_for(HELPER).runs("refund")
    desk.refuses("unknown_tool", "credit")


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({"roles": {"support": {"tools": []}}}, "unknown_tool"),
        ({"roles": {}}, "unknown_tool"),
        ({"args": {"amount": {"max": 5}}}, "out_of_bounds"),
        ({"args": {"note": {"bind": "the policy's"}}}, "unknown_tool"),
    ],
    ids=["not grantable", "no such role", "tighter", "no longer fits"],
)
def test_it_goes_by_the_policy_of_the_day(project, edit, code):
    desk = desk_for(project)
    grant(desk, args={"note": {"bind": "the grant's"}})
    desk.restart(**{"roles": {"support": SUPPORT}} | edit)
    desk.acting_for(HELPER).refuses(code, amount=50)
    desk.restart(roles={"support": SUPPORT})
    desk.acting_for(HELPER).runs(amount=50)


def test_grants_are_listed_and_on_record_with_who_and_why(project, each_store):
    desk = desk_for(project)
    later, sooner = grant(desk, ttl="2h", by=MANAGER), grant(desk, uses=3)
    active = [(it.id, it.by, it.reason, it.ends_at - it.since, it.uses_left) for it in desk.guard.grants.active()]
    assert active == [
        (sooner.id, "host", "ticket 812", timedelta(minutes=30), 3),
        (later.id, "m1", "ticket 812", timedelta(hours=2), None),
    ]
    desk.runs()
    desk.guard.grants.revoke(later.id, by="ops")
    assert [(row["event"], row["grant"], row.get("by")) for row in desk.on_record()] == [
        ("granted", later.id, "m1"),
        ("granted", sooner.id, "host"),
        ("call", later.id, None),
        ("revoked", later.id, "ops"),
    ]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"tool": "credit"}, "not grantable to the role support. They can be granted: refund"),
        ({"tool": "refnud"}, "no tool `refnud`. Did you mean `refund`"),
        ({"tool": ["refund"]}, "no tool"),
        *(({"ttl": ttl}, "not a duration") for ttl in ("0s", "for ever", "40000d", 30, None, timedelta(-1))),
        *(({"reason": reason}, "The reason must be one line") for reason in ("", " ", None, "a\nb", "x" * 1001)),
        *(({"uses": uses}, "whole number above zero") for uses in (0, -1, 1.5, True, "2", 10**30)),
        ({"by": ""}, "`by` must be one line"),
        ({"args": []}, "`args` is empty"),
        *(({"args": args}, "bounds nothing") for args in UNBOUNDED),
        ({"args": "amount"}, "`args`"),
        ({"args": {"amuont": {"max": 5}}}, "no argument `amuont`. Did you mean `amount`"),
        ({"args": {"amount": {"mxa": 5}}}, "`mxa`"),
        ({"args": {"amount": 5}}, "the rule for `amount`"),
        ({"args": {"amount": {"max": float("inf")}}}, "finite"),
        ({"args": {"amount": {"max": object()}}}, "no exact JSON form"),
        ({"args": {"amount": {"max": "order.total"}}}, "does not name"),
        ({"args": {"amount": {"default": 5}}}, "only adds bounds"),
        ({"args": {"note": {"max": 5}}}, "cannot apply"),
        ({"args": {"pin": {"one_of": ["1234"]}}}, "`pin` is secret"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, dict) else "",
)
def test_a_bad_grant_is_refused_with_its_reason_and_grants_nothing(project, terms, message):
    desk = desk_for(project, args={"pin": {"secret": True}})
    with pytest.raises(GrantError, match=message):
        grant(desk, **terms)
    assert desk.session.held == []


@pytest.mark.parametrize(
    ("roles", "message"),
    [(["clerk"], "holds `refund` already"), (["manager"], "None of their"), (["ghost"], "no role `ghost`")],
)
def test_a_role_without_grantable_can_be_granted_nothing(project, roles, message):
    with pytest.raises(GrantError, match=message):
        grant(desk_for(project).acting_for(Caller("c1", roles)))


def test_revoking_what_is_not_in_force_is_an_error_and_ends_nothing_else(project, each_store):
    desk = desk_for(project)
    ended = grant(desk)
    ended.revoke()
    grant(desk)
    for unknown in (ended.id, "gr-000000000000", "", "%", "a\0b", "\ud800", None):
        with pytest.raises(GrantError, match="No grant"):
            desk.guard.grants.revoke(unknown)
    desk.runs()


def test_it_ends_with_its_block_whatever_the_granters_id_holds(project):
    desk = desk_for(project)
    with grant(desk, by=Caller("a\u200cb", ["manager"])):
        desk.runs()
    desk.refuses("unknown_tool")
    assert [(row["by"], row["by_roles"]) for row in desk.on_record("revoked")] == [("a\u200cb", ["manager"])]


def test_a_refusal_names_the_grant_only_if_the_bound_is_the_grants(project):
    desk = desk_for(project, args={"amount": {"max": 500}})
    given = grant(desk, args={"amount": {"min": 5}, "lines.amount": {"total": {"max": 9}}})
    for amount, part in [(1, 1), (5, 10), (501, 1)]:
        desk.refuses("out_of_bounds", amount=amount, lines=[{"amount": part}])
    rows = desk.on_record("call")
    assert rows[0]["cause"] == f"`amount` must be at least 5. That is a limit of the grant {given.id}."
    assert [(given.id in row["cause"], row["line"] is None) for row in rows] == [(True, True)] * 2 + [(False, False)]
