"""An edit takes effect over HTTP without a restart, a broken one grants nothing, and stdio waits."""

import json

import pytest

from leastwise import Caller, PolicyError
from tests.http.office import Office, policy
from tests.support.clients import LineClient, code_of
from tests.support.http import FORMS, HttpGateway
from tests.support.mocks import MockServer, lock, policy_for
from tests.support.waiting import eventually

POLICY = """\
version: 1
tools:
  whoami: {python: "office_tools:whoami", effect: read}
  pay:
    python: office_tools:pay
    effect: write
roles:
  user:
    tools: [pay]
    narrow:
      pay: {args: {amount: {max: 100}}}
"""


@pytest.fixture
def office(project):
    office = Office(project)
    project.write_policy(POLICY)
    return office


@pytest.fixture
def gateway(project, office):
    with HttpGateway(project) as gateway:
        yield gateway


def edit(project, gateway, text, event):
    before = len(gateway.logged(event))
    project.policy.unlink() if text is None else project.policy.write_text(text)
    return eventually(lambda: gateway.logged(event)[before:])[0]


def test_an_edit_holds_for_open_sessions_which_are_told_and_its_other_rules_stay(project, gateway, office, era):
    client = gateway.plain(era=era)
    listen = client.message("subscriptions/listen", notifications={"toolsListChanged": True})
    with client.stream(listen if era == "modern" else None) as messages:
        edit(project, gateway, POLICY.replace("[pay]", "[pay, whoami]"), "reloaded")
        assert "notifications/tools/list_changed" in (message["method"] for message in messages)
    assert client.tools() == ["pay", "whoami"]
    assert [code_of(client.call("pay", {"amount": it})) for it in (101, 100)] == ["out_of_bounds", None]
    edit(project, gateway, POLICY.replace("100", "50"), "reloaded")
    assert (code_of(client.call("pay", {"amount": 100})), office.runs) == ("out_of_bounds", [["pay", 100]])


def test_a_broken_edit_is_reported_and_grants_nothing(project, gateway, office):
    client, wider = gateway.plain(), POLICY.replace("[pay]", "[pay, whoami]")
    for text, reason in [
        (wider[: wider.index("\n    narrow")], "ends in mid-line"),
        (wider.replace("narrow", "narow"), "leastwise.yaml:10: unknown key `narow`"),
        ("", "the policy is empty"),
        (None, "cannot read the policy"),
    ]:
        assert reason in edit(project, gateway, text, "reload_failed")["message"]
        assert (client.tools(), code_of(client.call("pay", {"amount": 101}))) == (["pay"], "out_of_bounds")
    assert office.runs == []
    edit(project, gateway, wider, "reloaded")
    assert client.tools() == ["pay", "whoami"]


def test_a_running_call_finishes_across_an_edit(project):
    office = Office(project)
    with HttpGateway(project) as gateway, gateway.sdk() as client:
        calling = client.begin("call_tool", "slow")
        office.wait_for("slow")
        edit(project, gateway, POLICY, "reloaded")
        office.let_slow_calls_end()
        assert code_of(calling.result()) is None


def test_a_new_lock_is_taken_up_and_an_unchanged_server_keeps_running(project):
    server = MockServer(project, "mock", ["old", "new"])
    lock(project, policy_for(server, ["old"]))
    with HttpGateway(project) as gateway:
        client = gateway.plain()
        assert code_of(client.call("old")) is None
        project.write_policy(policy_for(server, ["new", "old"]))
        eventually(lambda: gateway.logged("reloaded"))
        assert code_of(client.call("new")) == "tool_changed"
        assert project.run("lock").returncode == 0
        starts = len(server.pids)
        eventually(lambda: len(gateway.logged("reloaded")) == 2)
        assert code_of(client.call("new")) is None
        assert ([name for name, _ in server.calls], len(server.pids)) == (["old", "new"], starts)


def test_over_stdio_an_edit_waits_for_the_next_start(project, gateway, office):
    with LineClient(project) as client:
        assert code_of(client.call("pay", {"amount": 101})) == "out_of_bounds"
        edit(project, gateway, POLICY.replace("100", "500"), "reloaded")
        assert (code_of(client.call("pay", {"amount": 101})), office.runs) == ("out_of_bounds", [])


def test_in_the_library_a_reload_is_for_later_sessions(project):
    def pay(amount: int):
        return "paid"

    text = "version: 1\ntools: {pay: {effect: write, args: {amount: {max: 5}}}}\nroles: {user: {tools: [pay]}}"
    guard, caller = project.guard(text, tools=[pay]), Caller("c1", ["user"])
    earlier = guard.session(caller)
    project.write_policy(text.replace("5", "50"))
    with pytest.raises(PolicyError, match="changed while"):
        guard.reload(digest=guard.policy.digest)
    assert guard.session(caller).call("pay", {"amount": 9}).code == "out_of_bounds"
    guard.reload()
    assert [it.call("pay", {"amount": 9}).code for it in (earlier, guard.session(caller))] == ["out_of_bounds", None]


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        pytest.param(lambda it: it["roles"]["user"]["tools"].remove("wire"), [], id="taken away"),
        pytest.param(lambda it: it["tools"]["wire"].update(args={"amount": {"max": 5}}), [], id="bounded"),
        pytest.param(lambda it: it["roles"]["user"]["tools"].remove("pay"), [["wire", 7]], id="left alone"),
    ],
)
def test_a_yes_that_comes_after_an_edit_is_held_to_the_new_policy(project, change, runs):
    office, edited = Office(project), policy()
    change(edited)
    with HttpGateway(project) as gateway:
        client = gateway.plain(era="legacy", capabilities=FORMS)
        with client.stream(client.message("tools/call", name="wire", arguments={"amount": 7})) as messages:
            question = next(messages)
            edit(project, gateway, json.dumps({"version": 1, **edited}) + "\n", "reloaded")
            yes = {"action": "accept", "content": {"approve": True}}
            client.post({"jsonrpc": "2.0", "id": question["id"], "result": yes})
            assert [message.get("method") for message in messages] == [None]
    assert office.runs == runs
