"""A server that is missing, dies or hangs. Most cases use the library, whose servers are the gateway's."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from leastwise import Caller
from tests.support.clients import ERAS, code_of, sdk_client, text_of
from tests.support.mocks import FOR_EVER, MockServer, listing, lock, policy_for
from tests.support.waiting import PATIENCE, eventually, is_running

MOCK = {"name": "mock", "version": "1"}
TOOLS = [listing("pay", {"memo": "string"}), "look"]


def session_on(project, server, **rule):
    lock(project, policy_for(server, {"pay": rule, "look": {}}))
    server.reset()
    return project.guard().session(Caller("c1", roles=["user"]))


@pytest.fixture
def server(project):
    return MockServer(project, "mock", TOOLS)


def test_through_the_gateway_one_servers_trouble_leaves_the_others_working(project, server):
    lost = MockServer(project, "lost", ["find"])
    program = project.write("lost-server", f"#!/bin/sh\nexec {' '.join(lost.command)}\n")
    program.chmod(0o755)
    policy = policy_for(server, ["pay", "look"])
    policy["servers"]["lost"] = lost.entry(command=["./lost-server"])
    policy["tools"]["find"] = {"server": "lost", "effect": "read"}
    policy["roles"]["user"]["tools"].append("find")
    lock(project, policy)
    program.unlink()
    server.script("pay", {"exit": 1})

    with sdk_client(project) as client:
        assert list(client.tools()) == ["look", "pay"]
        missing, died, after = client.call("find"), client.call("pay"), client.call("look")

    assert (code_of(missing), lost.calls) == ("tool_failed", [])
    assert text_of(missing) == "The tool's server is not available, so the call did not run."
    assert "the server `lost` is not available: the program `./lost-server` was not found" in client.stderr
    assert died.meta["leastwise"] == {"status": "error", "code": "outcome_unknown", "approval_id": None}
    assert "may or may not have acted" in text_of(died)
    assert text_of(after) == "mock ran look"
    assert server.calls == [("pay", {}), ("look", {})]
    assert [row["code"] for row in project.audit()] == ["tool_failed", "outcome_unknown", None]


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(
    "steps",
    [[{"exit": 0}], [{"start_child": True}, {"exit": 1}]],
    ids=["alone", "leaving a child that holds its output"],
)
def test_a_call_whose_server_dies_is_not_resent_and_the_next_starts_it_again(project, era, steps):
    server = MockServer(project, "mock", TOOLS, era=era)
    session = session_on(project, server, timeout="5s")
    server.script("pay", *steps)

    assert session.call("pay").code == "outcome_unknown"
    assert "ended before it answered" in project.audit()[0]["cause"]
    first_run = server.pids
    assert session.call("look").text == "mock ran look"

    assert server.calls == [("pay", {}), ("look", {})]
    eventually(lambda: not any(map(is_running, first_run)))


def test_a_server_that_ended_between_calls_is_started_again(project, server):
    session = session_on(project, server)
    session.tools()
    [pid] = server.pids
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: session.tools() and len(server.pids) == 2)
    assert session.call("pay").text == "mock ran pay"


def test_a_call_that_gets_no_answer_is_cancelled_and_not_resent(project, server):
    session = session_on(project, server, timeout="1s")
    server.script("pay")

    assert session.call("pay").code == "outcome_unknown"
    assert session.call("look").text == "mock ran look"

    assert server.calls == [("pay", {}), ("look", {})]
    [notice] = server.received("notifications/cancelled")
    assert notice["params"]["requestId"] == server.received("tools/call")[0]["id"]


def test_a_late_answer_is_not_taken_for_the_next_calls(project, server):
    session = session_on(project, server, timeout="1s")
    server.script("pay", {"sleep": 1.5}, {"result": {"content": [{"type": "text", "text": "late"}]}})
    session.call("pay")
    assert session.call("look").text == "mock ran look"


def test_a_large_call_to_a_server_that_has_stopped_reading_still_times_out(project, server):
    session = session_on(project, server, timeout="1s")
    server.script("look", {"result": {"content": []}}, FOR_EVER)
    session.call("look")
    pool = ThreadPoolExecutor()
    try:
        assert pool.submit(session.call, "pay", {"memo": "x" * 4_000_000}).result(PATIENCE).code == "outcome_unknown"
    finally:
        os.kill(server.pids[0], signal.SIGKILL)
        pool.shutdown()


def test_a_server_that_has_closed_its_input_is_replaced(project, server):
    session = session_on(project, server, timeout="1s")
    server.script("look", {"close_input": True}, {"result": {"content": []}}, FOR_EVER)
    session.call("look")
    assert "ok" in [session.call("pay").status for _ in range(3)]


def test_a_servers_own_error_goes_to_the_operator_and_is_not_mistaken_for_a_lost_call(project, server):
    session = session_on(project, server)
    for code in (-32603, -32000, -32001, -31001):
        server.script("pay", {"error": {"code": code, "message": "table ledger is locked"}})
        result = session.call("pay")
        assert (result.code, result.text) == ("tool_failed", "The tool failed. The details went to its operator.")
    assert ["table ledger is locked" in row["cause"] for row in project.audit()] == [True] * 4


def test_a_server_that_could_not_start_is_tried_again_later(project, server):
    session = session_on(project, server)
    server.script("(start)", {"stderr": "no database"}, {"exit": 1})
    assert session.call("pay").code == "tool_failed"
    assert (session.tools(), server.calls) == ([], [])
    assert "no database" in project.audit()[0]["cause"]

    server.reset()

    eventually(session.tools)
    assert session.call("pay").text == "mock ran pay"


def test_a_legacy_server_that_exits_on_a_method_it_does_not_know_still_works(project, server):
    server.script("server/discover", {"stderr": "expected initialize"}, {"exit": 1})
    lock(project, policy_for(server, ["pay"]))
    assert project.guard().session(Caller("c1", roles=["user"])).call("pay").text == "mock ran pay"


def test_a_legacy_server_is_promised_forms_and_nothing_else(project, server):
    session_on(project, server).tools()
    [greeting] = server.received("initialize")
    assert greeting["params"]["capabilities"] == {"elicitation": {"form": {}}}


def test_calls_that_arrive_together_share_one_start(project, server):
    session = session_on(project, server)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: session.call("pay").status, range(8))) == {"ok"}
    assert (len(server.pids), len(server.calls)) == (1, 8)


@pytest.mark.parametrize(
    ("method", "answer", "reason"),
    [
        (
            "initialize",
            {"result": {"protocolVersion": "1999-01-01", "capabilities": {}, "serverInfo": MOCK}},
            "1999-01-01",
        ),
        ("tools/list", {"error": {"code": -32603, "message": "no catalogue"}}, "no catalogue"),
        ("tools/list", {"result": {"tools": [], "nextCursor": "again"}}, "same page"),
        ("tools/list", {"result": {"tools": [listing("pay"), listing("pay", title="Pay")]}}, "two different tools"),
        ("tools/list", {"result": {"tools": 5}}, "not a list"),
        ("tools/list", {"stdout": '{"jsonrpc": "2.0", "id": $ID}'}, "its answer"),
    ],
)
def test_a_server_that_cannot_say_what_it_offers_is_stopped_and_named(project, server, caplog, method, answer, reason):
    session = session_on(project, server)
    server.script(method, answer)
    assert (session.call("pay").code, server.calls) == ("tool_failed", [])
    assert "the server `mock` is not available" in caplog.text
    assert reason in caplog.text
    eventually(lambda: not any(map(is_running, server.pids)))
