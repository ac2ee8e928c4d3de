"""What the host hands to a guard, and what it is stopped from getting wrong."""

import pickle
from uuid import UUID

import pytest

from leastwise import Caller, PolicyError
from tests.library.setups import USER, guard_for, policy_for, session_for
from tests.support.spies import Spy


@pytest.mark.parametrize("method", ["call", "decide"])
@pytest.mark.parametrize("tool", ["get", "absent"])
def test_neither_a_result_nor_a_decision_can_be_tested_for_truth(project, method, tool):
    outcome = getattr(session_for(project, Spy("get")), method)(tool)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(outcome)


def test_a_decision_names_its_role_and_the_line_of_its_rule(project):
    policy = """
        version: 1
        tools:
          get:
            effect: read
            args:
              n: {max: 5}
        roles:
          user: {tools: [get]}
    """
    decision = project.guard(policy, tools=[Spy("get", {"n": "integer"})]).session(USER).decide("get", {"n": 6})
    assert (decision.verdict, decision.code, decision.role, decision.line) == ("deny", "out_of_bounds", "user", 6)
    assert decision.text == "`n` must be at most 5."


def test_a_call_that_would_ask_does_not_run(project, call):
    spy = Spy("erase")
    assert (call(session_for(project, spy, effect="delete"), "erase").code, spy.calls) == ("approval_required", [])


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        (None, {}, "unknown_tool"),
        (["get"], {}, "unknown_tool"),
        ("get", '{"n": 1}', "invalid_arguments"),
        ("get", [1], "invalid_arguments"),
        ("get", {1: 1}, "invalid_arguments"),
        ("get", {"n": object()}, "invalid_arguments"),
    ],
)
def test_a_malformed_call_is_a_refusal_and_not_an_exception(project, call, tool, arguments, code):
    spy = Spy("get", {"n": {}})
    assert (call(session_for(project, spy), tool, arguments).code, spy.calls) == (code, [])


@pytest.mark.parametrize(
    ("roles", "options", "held"),
    [
        (["user"], {"agent": "wide"}, ["a", "b"]),
        (["user"], {"agent": "narrow"}, ["a"]),
        (["user"], {"agent": "wide", "only": ["b", "c"]}, ["b"]),
        (["user"], {"agent": "wide", "only": []}, []),
        (["stranger"], {"agent": "wide"}, []),
        ([], {"agent": "wide"}, []),
    ],
)
def test_a_session_lists_and_runs_only_what_role_agent_and_only_all_allow(project, roles, options, held):
    spies = {name: Spy(name) for name in "abcd"}
    policy = {
        "tools": {name: {"effect": "read"} for name in "abc"},
        "roles": {"user": {"tools": ["a", "b"]}},
        "agents": {"wide": {"tools": ["a", "b", "c"]}, "narrow": {"tools": ["a"]}},
    }
    session = project.guard(policy, tools=spies.values()).session(Caller("c1", roles), **options)
    assert [tool.name for tool in session.tools()] == session.held == held
    assert [name for name in spies if session.call(name).code != "unknown_tool"] == held
    assert [name for name, spy in spies.items() if spy.calls] == held


@pytest.mark.parametrize(
    ("caller", "options", "error", "words"),
    [
        ("c1", {"agent": "bot"}, TypeError, "needs a Caller"),
        (USER, {}, ValueError, "must name its agent"),
        (USER, {"agent": "bat"}, ValueError, "Did you mean `bot`"),
        (USER, {"agent": "bot", "only": "get"}, TypeError, "list of names"),
        (USER, {"agent": "bot", "only": ["got"]}, ValueError, "Did you mean `get`"),
    ],
)
def test_a_mistaken_session_raises(project, caller, options, error, words):
    guard = project.guard(policy_for("get", agents={"bot": {"tools": ["get"]}}), tools=[Spy("get")])
    with pytest.raises(error, match=words):
        guard.session(caller, **options)


@pytest.mark.parametrize(
    ("tools", "error", "words"),
    [([], PolicyError, "nothing runs `get`"), ([Spy("get"), Spy("get")], ValueError, "two different tools")],
)
def test_tools_that_do_not_match_the_policy_raise(project, tools, error, words):
    with pytest.raises(error, match=words):
        project.guard(policy_for("get"), tools=tools)


def test_a_closed_guard_runs_nothing(project, call):
    spy = Spy("get")
    guard = guard_for(project, spy)
    earlier = guard.session(USER)
    guard.close()
    guard.close()
    assert [call(session, "get").code for session in (earlier, guard.session(USER))] == ["check_failed"] * 2
    assert spy.calls == []


def test_a_closed_guard_decides_as_it_would_act(project):
    guard = guard_for(project, Spy("get"))
    guard.close()
    assert guard.session(USER).decide("get").code == "check_failed"


@pytest.mark.parametrize(("given", "text"), [("c1", "c1"), (0, "0"), (UUID(int=1), str(UUID(int=1)))])
def test_a_callers_id_and_tenant_are_text(given, text):
    caller = Caller(given, tenant=given)
    assert (caller.id, caller.tenant) == (text, text)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"id": ""}, ValueError),
        ({"id": None}, ValueError),
        ({"id": True}, ValueError),
        ({"id": 1.0}, ValueError),
        ({"id": "c1", "tenant": ["a"]}, ValueError),
        ({"id": "c1", "attrs": {"id": "c2"}}, ValueError),
        ({"id": "c1", "roles": "admin"}, TypeError),
        ({"id": "c1", "roles": [None]}, TypeError),
    ],
)
def test_a_caller_who_could_be_mistaken_for_another_raises(fields, error):
    with pytest.raises(error):
        Caller(**fields)


def test_a_caller_cannot_be_changed_once_made():
    roles, teams = ["user"], ["a"]
    caller = Caller("c1", roles, attrs={"teams": teams})
    roles.append("admin")
    teams.append("b")
    with pytest.raises(AttributeError):
        caller.id = "c2"
    with pytest.raises(TypeError):
        caller.attrs["teams"] = teams
    assert (caller.roles, caller.attrs) == (("user",), {"teams": ["a"]})


def test_a_caller_is_a_value_that_can_be_hashed_and_pickled():
    caller = Caller("c1", ["b", "a"], "acme", {"teams": ["a"]})
    assert {caller, pickle.loads(pickle.dumps(caller))} == {Caller("c1", ["a", "b"], "acme", {"teams": ["a"]})}
