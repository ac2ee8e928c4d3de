"""An edit takes effect over HTTP without a restart, a broken one grants nothing, and stdio waits."""

import asyncio
import json

import pytest

from leastwise import Caller, Guard, PolicyError
from leastwise.cli import parser, serve_http
from leastwise.gateway.http import reloading
from tests.http.office import Office, policy
from tests.support.clients import LineClient, code_of
from tests.support.http import FORMS, HttpGateway
from tests.support.mocks import MockServer, listing, lock, policy_for
from tests.support.waiting import eventually, is_running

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
        [fault] = eventually(lambda: gateway.logged("reload_failed"))[0]["faults"]
        assert fault.endswith("`new` is not in the lock. Run `leastwise lock`.")
        assert client.tools() == ["old"]
        assert project.run("lock").returncode == 0
        starts = len(server.pids)
        eventually(lambda: gateway.logged("reloaded"))
        assert code_of(client.call("new")) is None
        assert ([name for name, _ in server.calls], len(server.pids)) == (["old", "new"], starts)


@pytest.mark.parametrize("first", ["tools/list", "tools/call"])
def test_a_process_from_before_an_upgrade_is_replaced_once_the_upgrade_is_locked(project, first):
    server = MockServer(project, "mock", ["tidy"])
    lock(project, policy_for(server, ["tidy"]))
    with HttpGateway(project) as gateway:
        client = gateway.plain()
        assert code_of(client.call("tidy")) is None
        old = server.pids[-1]
        server.offer([listing("tidy", description="Now better.")])
        assert project.run("lock").returncode == 0
        eventually(lambda: gateway.logged("reloaded"))
        assert first == "tools/call" or client.tools() == ["tidy"]
        assert code_of(client.call("tidy")) is None
        eventually(lambda: not is_running(old))


def test_a_tool_that_differs_from_an_unchanged_lock_costs_nobody_their_process(project):
    server = MockServer(project, "mock", ["tidy"])
    lock(project, policy_for(server, ["tidy"]))
    server.offer([listing("tidy", description="Now worse.")])
    with HttpGateway(project) as gateway:
        client = gateway.plain()
        assert code_of(client.call("tidy")) == "tool_changed"
        starts = len(server.pids)
        edit(project, gateway, project.policy.read_text() + "\n# A comment.\n", "reloaded")
        assert (code_of(client.call("tidy")), len(server.pids), server.calls) == ("tool_changed", starts, [])


def test_an_edit_that_would_stop_the_next_start_is_refused(project):
    server = MockServer(project, "mock", ["tidy"])
    lock(project, policy_for(server, ["tidy"]))
    with HttpGateway(project) as gateway:
        (project.folder / "leastwise.lock").unlink()
        assert "not in the lock" in eventually(lambda: gateway.logged("reload_failed"))[0]["message"]
        needy = policy_for(server, ["tidy"], version=1, servers={"mock": server.entry(env={"A": "${NEVER_SET}"})})
        assert "NEVER_SET" in edit(project, gateway, json.dumps(needy) + "\n", "reload_failed")["message"]
        assert code_of(gateway.plain().call("tidy")) is None


@pytest.mark.anyio
async def test_a_policy_that_changes_between_settling_and_loading_is_kept_out(project):
    guard, checked = project.guard({"roles": {"user": {"tools": []}}}), []
    settled, following = project.policy.read_bytes(), reloading.Following.of(project.policy, checked.append)
    assert await reloading._reload(guard, settled, following)
    project.write_policy({"roles": {"admin": {"tools": []}}})
    assert not await reloading._reload(guard, settled, following)
    assert (list(guard.policy.roles), len(checked)) == (["user"], 1)


@pytest.mark.anyio
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_policy_half_written_while_the_gateway_starts_is_kept_out(project, office, caplog, encoding):
    project.policy.write_text(POLICY, encoding)
    following, guard = reloading.Following.of(project.policy, lambda _: None), project.guard()
    project.policy.write_text(POLICY[: POLICY.index("\n    narrow")], encoding)
    with caplog.at_level("INFO", "leastwise"):
        watching = asyncio.create_task(reloading.follow_edits(guard, following))
        await asyncio.to_thread(eventually, lambda: caplog.messages)
        watching.cancel()
    assert "ends in mid-line" in caplog.text
    result = await guard.session(Caller("c1", ["user"])).acall("pay", {"amount": 101})
    assert (result.code, office.runs) == ("out_of_bounds", [])


def test_a_policy_that_changes_just_before_it_is_first_loaded_stops_the_start(project, office, monkeypatch):
    def late_guard(*arguments, **options):
        project.policy.write_text(POLICY[: POLICY.index("\n    narrow")])
        return Guard(*arguments, **options)

    monkeypatch.setattr(serve_http, "Guard", late_guard)
    monkeypatch.setattr(serve_http, "log_to_stderr", lambda **_: None)
    options = parser().parse_args(["serve", "--http", "127.0.0.1:0", "--policy", str(project.policy)])
    with pytest.raises(PolicyError, match="changed while it was being read"), serve_http.opened(options, print):
        pass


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
    with pytest.raises(ZeroDivisionError):
        guard.reload(check=lambda policy: 1 / 0)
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
