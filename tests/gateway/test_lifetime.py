"""How the gateway's process starts, what it can be joined to, and what it leaves behind."""

import json
import os
import shlex
import signal
import socket
import subprocess
from contextlib import suppress

import pytest

from tests.support.clients import USER, LineClient, request, serve_command
from tests.support.mocks import FOR_EVER, MockServer, listing, lock, policy_for, text_result
from tests.support.waiting import PATIENCE, eventually, is_running

CALL = f"{json.dumps(request(1, 'tools/call', name='pay'))}\n"


@pytest.fixture
def server(project):
    """A server that is started through a shell, as one is through `npx` or `uvx`."""
    server = MockServer(project, "mock", ["pay"])
    policy = policy_for(server, ["pay"])
    policy["servers"]["mock"]["command"] = ["sh", "-c", f"{shlex.join(server.command)}; exit"]
    lock(project, policy)
    server.reset()
    yield server
    for pid in filter(is_running, server.pids):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def make_stubborn(server):
    server.script("(start)", {"ignore_sigterm": True}, {"start_child": True})
    server.script("(end)", FOR_EVER)


def assert_it_ends_and_leaves_nothing(client, server, status=0):
    assert client.process.wait(PATIENCE) == status
    assert server.pids
    eventually(lambda: not any(map(is_running, server.pids)))


@pytest.mark.parametrize(("ending", "status"), [(None, 0), ("SIGTERM", 0), ("SIGINT", 130), ("SIGHUP", 0)])
def test_closing_its_input_or_a_signal_leaves_no_process_behind(project, server, ending, status):
    make_stubborn(server)
    with LineClient(project) as client:
        client.call("pay")
        client.process.send_signal(getattr(signal, ending)) if ending else client.process.stdin.close()
        assert_it_ends_and_leaves_nothing(client, server, status)


@pytest.mark.parametrize("first", ["input", "signal"])
def test_a_signal_does_not_cut_short_the_stopping_of_servers(project, server, first):
    make_stubborn(server)
    with LineClient(project) as client:
        client.call("pay")
        client.process.stdin.close() if first == "input" else client.process.terminate()
        eventually(lambda: server.logged("end_of_input"))
        client.process.terminate()
        assert_it_ends_and_leaves_nothing(client, server)


def test_a_server_that_is_still_starting_is_stopped_too(project, server):
    server.script("(start)", FOR_EVER)
    with LineClient(project) as client:
        eventually(lambda: server.pids)
        client.process.terminate()
        assert_it_ends_and_leaves_nothing(client, server)


def test_a_call_that_a_signal_cuts_off_is_recorded_as_unknown(project, server):
    server.script("pay")
    with LineClient(project) as client:
        client.send(request(1, "tools/call", name="pay"))
        eventually(lambda: server.calls)
        client.process.terminate()
        assert_it_ends_and_leaves_nothing(client, server)
    assert [row["code"] for row in project.audit()] == ["outcome_unknown"]


def test_sigterm_lets_a_running_call_finish(project, server):
    server.script("pay", {"sleep": 0.5}, {"result": text_result("paid")})
    with LineClient(project) as client:
        client.send(request(1, "tools/call", name="pay"))
        eventually(lambda: server.calls)
        client.process.terminate()
        assert client.receive()["result"]["content"][0]["text"] == "paid"
        assert_it_ends_and_leaves_nothing(client, server)


def test_a_call_that_is_running_when_the_input_ends_is_answered(project, server):
    server.script("pay", {"sleep": 0.3}, {"result": text_result("paid")})
    done = project.run("serve", *USER, stdin=CALL.rstrip())
    assert (done.returncode, json.loads(done.stdout)["result"]["content"][0]["text"]) == (0, "paid")


def test_input_and_output_may_be_files(project, server):
    opening = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": opening},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "pay"}},
    ]
    server.script("pay", {"result": text_result("x" * 3_000_000)})
    requests = project.write("in.jsonl", "".join(f"{json.dumps({'jsonrpc': '2.0', **it})}\n" for it in messages))
    with requests.open() as stdin, (project.folder / "out.jsonl").open("w+") as stdout:
        subprocess.run(serve_command(project), stdin=stdin, stdout=stdout, timeout=PATIENCE, check=True)
        stdout.seek(0)
        greeting, answer = (json.loads(line)["result"] for line in stdout)
    assert greeting["protocolVersion"] == "2024-11-05"
    assert answer["content"][0]["text"] == "x" * 3_000_000


@pytest.mark.parametrize("sockets", [2, 1], ids=["a socket each, as from Node", "one socket, as from socat"])
def test_input_and_output_may_be_sockets(project, server, sockets):
    pairs = [socket.socketpair() for _ in range(sockets)]
    (to_gateway, stdin), (from_gateway, stdout) = pairs[0], pairs[-1]
    from_gateway.settimeout(PATIENCE)
    with stdin, stdout:
        gateway = subprocess.Popen(serve_command(project), stdin=stdin, stdout=stdout)
    with gateway, to_gateway, from_gateway, from_gateway.makefile() as replies:
        for _ in range(3):
            to_gateway.sendall(CALL.encode())
            assert json.loads(replies.readline())["result"]["content"][0]["text"] == "mock ran pay"
    assert gateway.returncode == 0


def test_a_client_that_stops_listening_ends_it_quietly(project, server):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(serve_command(project), text=True, **pipes) as gateway:
        gateway.stdin.write(CALL)
        gateway.stdin.flush()
        gateway.stdout.readline()
        gateway.stdout.close()
        gateway.stdin.write(f"{CALL}hello\n")
        gateway.stdin.close()
        log = gateway.stderr.read()
    assert (gateway.returncode, log) == (0, "")


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        (None, "leastwise.yaml:1: "),
        ("", "leastwise.yaml:1: "),
        ("version: 1\ntools:\n  pay: {python: 'os:getcwd', effect: read, aproval: true}\n", "`aproval`"),
    ],
    ids=["missing", "empty", "misspelt"],
)
def test_a_faulty_policy_serves_nothing(project, policy, complaint):
    if policy is not None:
        project.write_policy(policy)
    done = project.run("serve", *USER, stdin=CALL)
    assert (done.returncode, done.stdout) == (2, "")
    assert "leastwise.yaml" in done.stderr
    assert complaint in done.stderr


def test_a_tool_that_was_never_locked_stops_the_start(project, server):
    (project.folder / "leastwise.lock").unlink()
    done = project.run("serve", *USER, stdin=CALL)
    assert (done.returncode, done.stdout, server.pids) == (2, "", [])
    assert "`pay` is not in the lock\n    Run `leastwise lock`." in done.stderr


@pytest.mark.parametrize(("role", "is_needed"), [("reader", True), ("closer", True), ("payer", False)])
def test_an_unset_variable_stops_the_start_if_the_role_needs_its_server(project, monkeypatch, role, is_needed):
    by_id = {"ticket_id": {"record": "ticket"}}
    desk = MockServer(project, "desk", [listing("get_ticket", {"ticket_id": "string"})])
    bank = MockServer(project, "bank", ["pay", listing("close", {"ticket_id": "string"})])
    policy = {
        "servers": {"desk": desk.entry(env={"TOKEN": "${DEMO_TOKEN}"}), "bank": bank.entry()},
        "records": {"ticket": {"load": {"tool": "get_ticket", "arg": "ticket_id"}, "belongs": {"owner": "caller.id"}}},
        "tools": {
            "get_ticket": {"server": "desk", "effect": "read", "args": by_id},
            "close": {"server": "bank", "effect": "write", "args": by_id},
            "pay": {"server": "bank", "effect": "write"},
        },
        "roles": {"reader": {"tools": ["get_ticket"]}, "closer": {"tools": ["close"]}, "payer": {"tools": ["pay"]}},
    }
    monkeypatch.setenv("DEMO_TOKEN", "made-up")
    lock(project, policy)
    monkeypatch.delenv("DEMO_TOKEN")
    desk.reset()

    done = project.run("serve", "--as", "c1", "--role", role, stdin=CALL)

    assert (done.returncode, "bank ran pay" in done.stdout) == ((2, False) if is_needed else (0, True))
    assert ("the server `desk` needs the variable DEMO_TOKEN, which is not set" in done.stderr) == is_needed
    assert desk.pids == []


def test_an_unknown_role_holds_nothing_and_is_named(project, server):
    with LineClient(project, ("--as", "c1", "--role", "usr")) as client:
        assert client.ask("tools/list")["result"]["tools"] == []
        assert client.ask("tools/call", name="pay")["error"]["code"] == -32602
    assert "no role `usr`" in client.stderr
    assert server.pids == []
