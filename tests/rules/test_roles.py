"""Who holds what: roles, `narrow`, sets, agents and `only`."""

import pytest

from leastwise import Caller
from tests.rules.trial import NUMBER, TEXT, Trial
from tests.support.spies import Spy

POLICY = {
    "tools": {"refund": {"effect": "write"}, "wipe": {"effect": "write"}},
    "sets": {"reads": {"tools": ["get", "find"], "effect": "read", "args": {"n": {"max": 10}}}},
    "roles": {
        "support": {"tools": ["reads"]},
        "billing": {"tools": ["get", "refund"]},
        "intern": {"tools": ["reads"], "narrow": {"reads": {"args": {"n": {"min": 2}}}, "get": {"ask": True}}},
        "nobody": {"tools": []},
    },
}
AGENTS = {"agents": {"desk": {"tools": ["reads", "wipe"]}, "idle": {"tools": []}}}


@pytest.fixture
def spies():
    return {name: Spy(name, {"n": NUMBER}) for name in ("find", "get", "refund", "unlisted", "wipe")}


@pytest.mark.parametrize(
    ("roles", "options", "held"),
    [
        (["support"], {}, ["find", "get"]),
        (["support", "billing"], {}, ["find", "get", "refund"]),
        (["billing", "admin"], {}, ["get", "refund"]),
        *((roles, {}, []) for roles in ([], ["nobody"], ["Support"], ["*"])),
        (["billing"], {"only": ["reads", "wipe"]}, ["get"]),
        (["billing"], {"only": []}, []),
        (["billing"], {"agent": "desk"}, ["get"]),
        (["support"], {"agent": "desk", "only": ["find"]}, ["find"]),
        (["support"], {"agent": "idle"}, []),
    ],
)
def test_a_session_can_list_and_call_just_what_it_holds(project, spies, roles, options, held):
    guard = project.guard(POLICY | (AGENTS if "agent" in options else {}), tools=spies.values())
    session = guard.session(Caller("c1", roles), **options)

    results = {name: session.call(name, {"n": 1}) for name in (*spies, "reads", "GET", "never_written")}

    assert [name for name, spy in spies.items() if spy.calls] == held
    assert [tool.name for tool in session.tools()] == held
    refusals = {(result.code, result.text) for name, result in results.items() if name not in held}
    assert refusals == {("unknown_tool", results["never_written"].text)}


@pytest.mark.parametrize(
    ("sections", "options", "said"),
    [
        (AGENTS, {}, "must name its agent"),
        ({"agents": {}}, {}, "must name its agent"),
        (AGENTS, {"agent": "dsek"}, "Did you mean `desk`"),
        ({}, {"only": ["refnud"]}, "Did you mean `refund`"),
    ],
)
def test_a_session_with_a_missing_or_unknown_name_does_not_open(project, spies, sections, options, said):
    guard = project.guard(POLICY | sections, tools=spies.values())
    with pytest.raises(ValueError, match=said):
        guard.session(Caller("c1", ["support"]), **options)


def test_the_rules_of_a_set_of_its_narrowing_and_of_one_tools_narrowing_all_apply(project, spies):
    session = project.guard(POLICY, tools=spies.values()).session(Caller("c1", ["intern"]))
    codes = {name: [session.call(name, {"n": n}).code for n in (1, 5, 11)] for name in ("find", "get")}
    assert codes["find"] == ["out_of_bounds", None, "out_of_bounds"]
    assert codes["get"] == ["out_of_bounds", "approval_required", "out_of_bounds"]
    assert (spies["find"].calls, spies["get"].calls) == ([{"n": 5}], [])


def role(records=None, **narrow):
    return {"tools": ["act"], "narrow": {"act": narrow}, "records": records or {}}


def test_narrow_cannot_widen_the_tools_own_rule(project):
    roles = {"boss": role(args={"n": {"max": 1000, "optional": True}})}
    trial = Trial(project, {"n": NUMBER}, {"n": {"max": 10}}, roles=roles)
    trial.runs(n=10)
    trial.refuses(n=11)
    trial.refuses()


def test_among_roles_allow_beats_ask_beats_deny(project):
    roles = {"a": role(args={"n": {"max": 100}}, ask=True), "b": role(args={"n": {"max": 10}})}
    trial = Trial(project, {"n": NUMBER}, {}, roles=roles)
    trial.runs(n=10)
    trial.asks(n=100)
    trial.refuses(n=101)


ORDERS = {
    "mine": {"owner": "c1", "tenant": "other"},
    "colleagues": {"owner": "c2", "tenant": "acme"},
    "strangers": {"owner": "c3", "tenant": "other"},
}


def on_orders(project, roles, **keys):
    return Trial(
        project,
        {"order_id": TEXT, "n": NUMBER},
        {"order_id": {"record": "order"}},
        roles=roles,
        records={"order": {"belongs": {"owner": "caller.id"}}},
        loaders={"order": ORDERS.get},
        caller={"tenant": "acme"},
        **keys,
    )


def test_a_roles_records_replace_belongs(project):
    trial = on_orders(project, {"manager": role({"order": {"tenant": "caller.tenant"}})})
    trial.runs(order_id="colleagues")
    trial.refuses("not_yours", order_id="mine")


def test_any_reaches_every_record_that_exists(project):
    trial = on_orders(project, {"admin": role({"order": "any"})})
    trial.runs(order_id="strangers")
    trial.refuses("not_yours", order_id="absent")


def test_one_roles_tool_never_combines_with_anothers_reach(project):
    trial = on_orders(project, {"support": role(), "auditor": {"tools": [], "records": {"order": "any"}}})
    trial.runs(order_id="mine")
    trial.refuses("not_yours", order_id="strangers")


def test_nor_does_one_roles_limit(project):
    trial = on_orders(project, {"own": role(), "wide": role({"order": "any"}, args={"n": {"max": 5}})})
    trial.runs(order_id="mine", n=500)
    trial.runs(order_id="strangers", n=5)
    trial.refuses("not_yours", order_id="strangers", n=500)


def test_nor_does_one_roles_view_of_the_result(project):
    roles = {"own": role(), "wide": role({"order": "any"}, result={"fields": ["status"]})}
    session = on_orders(project, roles, returns={"status": "open", "card": "4242"}).session
    assert session.call("act", {"order_id": "mine"}).data == {"status": "open", "card": "4242"}
    assert session.call("act", {"order_id": "strangers"}).data == {"status": "open"}
