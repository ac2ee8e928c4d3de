"""Grants, suspensions and budgets reach a gateway that is already running."""

import queue
from contextlib import ExitStack

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ToolListChangedNotification

from leastwise import Caller
from tests.support.clients import ERAS, USER, LineClient, code_of, request, sdk_client
from tests.support.mocks import MockServer, listing, lock, policy_for
from tests.support.project import Project
from tests.support.waiting import PATIENCE

ME = Caller("c1", ["user"])


def set_up(project):
    server = MockServer(
        project, "mock", ["look", "ping", *(listing(it, {"amount": "number"}) for it in ("pay", "tip"))]
    )
    rules = {
        "look": {"effect": "read"},
        "ping": {"budget": [{"calls": 1, "per": "session"}]},
        "tip": {"budget": [{"sum": "amount", "max": 10, "per": "1h"}]},
        "pay": {},
    }
    lock(project, policy_for(server, rules, roles={"user": {"tools": ["look", "ping", "tip"], "grantable": ["pay"]}}))
    return server, project.guard()


@pytest.fixture(scope="module", params=ERAS)
def running(request, tmp_path_factory):
    project, changes = Project(tmp_path_factory.mktemp("project").resolve()), queue.Queue()

    async def note(message):
        if isinstance(message, ToolListChangedNotification):
            changes.put(message)

    with project.closing, ExitStack() as stack:
        server, guard = set_up(project)
        client = stack.enter_context(sdk_client(project, era=request.param, message_handler=note))
        if request.param == "modern":
            stack.enter_context(client.within(client.client.listen(tools_list_changed=True)))

        def tools_once_told():
            changes.get(timeout=PATIENCE)
            return client.tools()

        yield client, server, guard, tools_once_told


@pytest.fixture
def gateway(running):
    running[1].reset()
    return running


def test_it_declares_that_the_list_may_change(gateway):
    assert gateway[0].client.server_capabilities.tools.list_changed is True


@pytest.mark.parametrize("end", ["revoke", "uses", "time"])
def test_the_list_follows_a_grants_start_and_end(gateway, end):
    client, server, guard, tools_once_told = gateway
    assert "pay" not in client.tools()
    grant = guard.session(ME).grant("pay", ttl="3s" if end == "time" else "1h", reason="a ticket", uses=1)
    assert "pay" in tools_once_told()
    if end == "revoke":
        grant.revoke()
    elif end == "uses":
        assert code_of(client.call("pay")) is None
    assert "pay" not in tools_once_told()
    with pytest.raises(MCPError) as refused:
        client.call("pay")
    assert (refused.value.code, len(server.calls)) == (-32602, end == "uses")


def test_the_client_is_told_when_a_second_grant_widens_the_schema(gateway):
    client, _, guard, tools_once_told = gateway
    session = guard.session(ME)
    assert "pay" not in client.tools()  # A client that has not yet listed has nothing to be told of.
    with session.grant("pay", ttl="1h", reason="a ticket", args={"amount": {"max": 5}}):
        narrow = tools_once_told()["pay"].input_schema
        with session.grant("pay", ttl="1h", reason="a ticket", args={"amount": {"max": 50}}):
            assert tools_once_told()["pay"].input_schema != narrow
        assert tools_once_told()["pay"].input_schema == narrow
    assert "pay" not in tools_once_told()


def test_a_suspension_holds_from_the_very_next_call(gateway):
    client, server, guard, _ = gateway
    assert code_of(client.call("look")) is None
    guard.suspend(caller="c1")
    assert (code_of(client.call("look")), len(server.calls)) == ("suspended", 1)
    guard.resume(caller="c1")
    assert code_of(client.call("look")) is None


def test_a_budget_holds_over_calls_made_at_once(gateway):
    client, server, _, _ = gateway
    calling = [client.begin("call_tool", "tip", {"amount": 3}) for _ in range(6)]
    assert [code_of(call.result()) for call in calling].count("over_budget") == 3
    assert len(server.calls) == 3


def test_each_process_is_one_conversation_but_shares_the_other_budgets(project):
    server, _ = set_up(project)
    for tipped in (None, "over_budget"):
        with LineClient(project) as client:
            assert [code_of(client.call("ping")) for _ in range(2)] == [None, "over_budget"]
            assert code_of(client.call("tip", {"amount": 6})) == tipped
    assert [name for name, _ in server.calls] == ["ping", "tip", "ping"]


def test_a_modern_client_hears_only_of_its_own_grants_and_only_if_it_subscribed(project):
    _, guard = set_up(project)
    with LineClient(project) as client:
        grant = guard.session(ME).grant("pay", ttl="1h", reason="a ticket")
        assert len(client.ask("tools/list")["result"]["tools"]) == 4
        client.send(request("news", "subscriptions/listen", notifications={"toolsListChanged": True}))
        assert client.receive()["method"] == "notifications/subscriptions/acknowledged"
        guard.session(Caller("c2", ["user"])).grant("pay", ttl="1h", reason="a ticket")
        client.ask("tools/list")
        client.ask("tools/list")
        grant.revoke()
        notice = client.receive()
    assert notice["method"] == "notifications/tools/list_changed"
    assert notice["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == "news"
    assert client.process.returncode == 0


def test_a_grantable_tool_that_is_not_in_the_lock_stops_the_start(project):
    server = MockServer(project, "mock", ["pay"])
    project.write_policy(policy_for(server, ["pay"], roles={"user": {"tools": [], "grantable": ["pay"]}}))
    done = project.run("serve", *USER)
    assert (done.returncode, server.pids) == (2, [])
    assert "`pay` is not in the lock" in done.stderr
