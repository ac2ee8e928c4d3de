"""Each role reaches a server with its own credentials."""

import pytest
from starlette.responses import JSONResponse

from leastwise import PolicyError
from tests.servers.setups import names, session_of
from tests.servers.sites import Remote, guard_on, policy_on
from tests.support.mocks import MockServer, listing, lock, policy_for

BY_ROLE = {"headers": {"X-Key": "reading", "X-Team": "a"}, "roles": {"admin": {"headers": {"x-key": "writing"}}}}


def test_a_roles_headers_are_laid_over_the_servers(project, remote):
    guard = guard_on(project, remote, **BY_ROLE)
    for role in ("user", "admin"):
        session_of(guard, "ann", role).call("echo")
    sent = [(headers.getlist("x-key"), headers["x-team"]) for headers in remote.call_headers]
    assert sent == [(["reading"], "a"), (["writing"], "a")]


def test_the_role_that_allows_the_call_gives_the_credentials(project, remote):
    policy = policy_on(remote, **BY_ROLE)
    for role, text in (("user", "look"), ("admin", "change")):
        policy["roles"][role]["narrow"] = {"echo": {"args": {"text": {"one_of": [text]}}}}
    lock(project, policy)
    session = session_of(project.guard(), "ann", "user", "admin")
    assert [session.call("echo", {"text": it}).code for it in ("look", "change", "x")] == [None, None, "out_of_bounds"]
    assert [headers["x-key"] for headers in remote.call_headers] == ["reading", "writing"]


def test_a_loader_runs_in_the_callers_own_process_with_the_roles_variables(project, monkeypatch):
    monkeypatch.setenv("WRITE_TOKEN", "writing")
    tools = [listing(name, {"ticket_id": "string"}) for name in ("get", "close")]
    server = MockServer(project, "mock", tools, records={"get": {"T-1": {"owner": "ann"}}})
    rule = {"effect": "read", "args": {"ticket_id": {"record": "ticket"}}}
    records = {"ticket": {"load": {"tool": "get", "arg": "ticket_id"}, "belongs": {"owner": "caller.id"}}}
    policy = policy_for(server, {"get": rule, "close": rule}, records=records)
    policy["roles"]["admin"] = {"tools": ["close"]}
    policy["servers"]["mock"] |= {"env": {"TOKEN": "reading"}, "roles": {"admin": {"env": {"TOKEN": "${WRITE_TOKEN}"}}}}
    lock(project, policy)
    server.reset()

    assert session_of(project.guard(), "ann", "admin").call("close", {"ticket_id": "T-1"}).status == "ok"
    monkeypatch.delenv("WRITE_TOKEN")
    assert session_of(project.guard(), "ann", "user").call("close", {"ticket_id": "T-1"}).status == "ok"

    assert [start["env"]["TOKEN"] for start in server.logged("start")] == ["writing", "reading"]
    assert [name for name, _ in server.calls] == ["get", "close"] * 2


def test_a_role_that_reaches_a_server_only_through_a_loader_may_have_credentials(project, server):
    def close(ticket_id: str):
        return "closed"

    records = {"ticket": {"load": {"tool": "pay", "arg": "pin"}, "belongs": {"owner": "caller.id"}}}
    policy = policy_for(server, {"pay": {"effect": "read"}}, records=records)
    policy["tools"]["close"] = {"effect": "write", "args": {"ticket_id": {"record": "ticket"}}}
    policy["roles"] = {"user": {"tools": ["close"]}}
    policy["servers"]["mock"]["roles"] = {"user": {"env": {"TOKEN": "reading"}}}
    project.guard(policy, tools=[close]).lock()
    assert [start["env"]["TOKEN"] for start in server.logged("start")] == ["reading"]


@pytest.fixture
def choosy(project):
    """Shows the key `reading` only the tools in its `for_readers`."""
    remote = project.closing.enter_context(Remote("legacy"))
    remote.for_readers = []

    def front(request, message):
        if message.get("method") == "tools/list" and request.headers["x-key"] == "reading":
            return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": {"tools": remote.for_readers}})
        return None

    remote.front = front
    return remote


def test_a_tool_that_only_a_roles_credentials_are_shown_is_locked_and_offered_to_that_role(project, choosy):
    guard = guard_on(project, choosy, **BY_ROLE)
    admin, user = session_of(guard, "ann", "admin"), session_of(guard, "bob")
    assert (len(names(admin)), names(user)) == (5, [])
    assert (user.call("echo").code, choosy.ran) == ("tool_changed", [])
    assert admin.call("echo").status == "ok"


def test_a_tool_that_two_of_its_roles_are_shown_differently_cannot_be_locked(project, choosy):
    choosy.for_readers = [listing("echo")]
    with pytest.raises(PolicyError, match="describes `echo` differently to different roles"):
        guard_on(project, choosy, **BY_ROLE)


def test_a_call_spends_nothing_when_the_credentials_of_the_role_that_allows_it_fail(project, remote):
    policy = policy_on(remote, {"echo": {"budget": {"calls": 1, "per": "1h"}}}, **BY_ROLE)
    for role, text in (("user", "look"), ("admin", "change")):
        policy["roles"][role]["narrow"] = {"echo": {"args": {"text": {"one_of": [text]}}}}
    lock(project, policy)
    remote.front = lambda request, _: JSONResponse({}, 401) if request.headers["x-key"] == "writing" else None
    session = session_of(project.guard(), "ann", "user", "admin")
    assert [session.call("echo", {"text": it}).code for it in ("change", "look")] == ["tool_failed", None]
    assert remote.ran == ["echo"]


def test_over_stdio_only_the_callers_own_roles_need_their_variables(project, server, monkeypatch):
    policy = policy_for(server, ["look"])
    policy["roles"]["admin"] = {"tools": ["look"]}
    policy["servers"]["mock"]["roles"] = {"admin": {"env": {"TOKEN": "${WRITE_TOKEN}"}}}
    monkeypatch.setenv("WRITE_TOKEN", "writing")
    lock(project, policy)
    monkeypatch.delenv("WRITE_TOKEN")
    assert [project.run("serve", "--as", "ann", "--role", it).returncode for it in ("user", "admin")] == [0, 2]
