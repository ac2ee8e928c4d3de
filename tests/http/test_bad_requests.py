"""What is too big, too many, malformed or not a tool gets its own error, and the gateway goes on."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from leastwise.core import limits
from tests.http.office import Office
from tests.support.clients import code_of
from tests.support.http import HttpGateway
from tests.support.waiting import PATIENCE


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", -32700),
        (b'{"jsonrpc": "2.0", "id": 1, "method"', -32700),
        (b"\xff\xfe\xfd", -32700),
        pytest.param(b"[" * 100_000, -32700, id="deep"),
        (b"[]", -32600),
        (b"7", -32600),
        (b'[{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}]', -32600),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "tools/list"}', -32600),
        (b'{"jsonrpc": "2.0", "id": null, "method": "tools/list"}', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": []}', -32600),
        (b'{"id": 1, "method": "tools/list"}', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": [1], "result": {}}', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "whoami"}, "result": {}}', -32600),
        (
            b'{"jsonrpc": "2.0", "id": null, "method": "tools/call", "params": {"name": "whoami"}, '
            b'"error": {"code": 1, "message": "x"}}',
            -32600,
        ),
    ],
)
def test_a_malformed_message_gets_the_protocols_error_and_the_connection_lives_on(gateway, office, era, body, code):
    client = gateway.plain(era=era)
    answer = client.post(body)
    assert (answer.status_code, answer.json()["error"]["code"], office.runs) == (400, code, [])
    later = client.post(client.message("tools/call", name="whoami"))
    assert code_of(later.json()["result"]) is None
    assert later.extensions["network_stream"] is answer.extensions["network_stream"]


@pytest.mark.parametrize("arguments", [{"amount": float("nan")}, {"amount": 5, "memo": "\ud83d"}, [5], "5"])
def test_odd_arguments_reach_the_guard_and_are_refused(gateway, office, era, arguments):
    assert (code_of(gateway.plain(era=era).call("pay", arguments)), office.runs) == ("invalid_arguments", [])


@pytest.mark.parametrize(
    "method",
    [
        *("resources/list", "resources/read", "resources/templates/list", "prompts/list", "prompts/get"),
        *("completion/complete", "tasks/get", "skills/list", "logging/setLevel", "sampling/createMessage", "\ud83d"),
    ],
    ids=ascii,
)
def test_nothing_but_tools_is_served(gateway, method):
    client = gateway.plain(era="legacy")
    about = {"uri": "a://b", "name": "a", "level": "info", "taskId": "1", "argument": {"name": "a", "value": ""}}
    assert client.ask(method, ref={"type": "ref/prompt", "name": "a"}, **about)["error"]["code"] in (-32601, -32600)


@pytest.mark.parametrize(
    "headers",
    [{"mcp-name": "whoami"}, {"mcp-name": None}, {"mcp-method": "tools/list"}, {"mcp-protocol-version": None}],
)
def test_headers_that_disagree_with_the_body_run_nothing(gateway, office, headers):
    client = gateway.plain()
    answer = client.post(client.message("tools/call", name="pay", arguments={"amount": 5}), headers)
    assert (answer.status_code, answer.json()["error"]["code"], office.runs) == (400, -32020, [])


@pytest.mark.parametrize(("headers", "status"), [({"content-type": "text/plain"}, 415), ({"accept": "text/html"}, 406)])
def test_other_media_types_are_refused(gateway, office, headers, status):
    client = gateway.plain()
    assert (client.post(client.message("tools/call", name="whoami"), headers).status_code, office.runs) == (status, [])


@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_oversize_body_gets_413_and_a_large_one_passes(gateway, office, is_chunked):
    client = gateway.plain(era="legacy")

    def send(size):
        body = json.dumps(client.message("tools/call", name="whoami", arguments={"note": "x" * size})).encode()
        return client.post(iter([body]) if is_chunked else body)

    assert (send(limits.MESSAGE_BYTES).status_code, office.runs) == (413, [])
    assert code_of(send(limits.MESSAGE_BYTES // 2).json()["result"]) is None


def test_endless_headers_end_the_connection(gateway):
    sent = 0
    with socket.create_connection(("127.0.0.1", gateway.port), PATIENCE) as connection, suppress(ConnectionError):
        connection.sendall(b"POST /mcp HTTP/1.1\r\nhost: localhost\r\nx: ")
        while sent < 100 * limits.MIB:
            sent += connection.send(b"x" * 8192)
    assert sent < 100 * limits.MIB
    assert gateway.plain().tools()


def test_a_connection_that_sends_nothing_is_closed_and_holds_up_nobody(gateway):
    with socket.create_connection(("127.0.0.1", gateway.port), PATIENCE) as connection:
        assert gateway.plain().tools()
        assert connection.recv(1) == b""


def test_one_callers_flood_gets_429_and_runs_nothing_while_others_are_served(project):
    office = Office(project)
    with HttpGateway(project, "--rate", "1") as gateway:
        noisy, quiet = gateway.plain(gateway.token("noisy")), gateway.plain(gateway.token("quiet"))
        answers = [noisy.post(noisy.message("tools/call", name="whoami")) for _ in range(60)]
        refused = [answer for answer in answers if answer.status_code == 429]
        assert refused[0].headers["retry-after"] == "1"
        assert limits.BURST_SECONDS <= len(office.runs) == len(answers) - len(refused)
        assert code_of(quiet.call("whoami")) is None


def test_one_caller_cannot_hold_every_request_open(gateway, office):
    token = gateway.token("hoarder")
    first, second = gateway.plain(token, era="legacy"), gateway.plain(token, era="legacy")
    with ThreadPoolExecutor(limits.OPEN_REQUESTS) as pool:
        calls = [pool.submit([first, second][at % 2].call, "slow") for at in range(limits.OPEN_REQUESTS)]
        try:
            office.wait_for("slow", limits.OPEN_REQUESTS)
            assert first.post(first.message("tools/call", name="whoami")).status_code == 429
            assert first.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
            assert code_of(gateway.plain().call("whoami")) is None
        finally:
            office.let_slow_calls_end()
    assert {code_of(call.result()) for call in calls} == {None}
    assert code_of(first.call("whoami")) is None


def test_one_callers_blocking_calls_leave_threads_for_others(gateway, office):
    sleeper = gateway.plain(gateway.token("sleeper"))
    with ThreadPoolExecutor(60) as pool:
        calls = [pool.submit(sleeper.call, "nap") for _ in range(60)]
        try:
            office.wait_for("nap", 60)
            assert code_of(gateway.plain().call("nap", {"then": "go on"})) is None
        finally:
            office.let_slow_calls_end()
    assert {code_of(call.result()) for call in calls} == {None}


def test_a_flood_of_bad_tokens_gets_429_and_does_not_lock_out_good_ones(project):
    Office(project)
    with HttpGateway(project) as gateway:
        stranger, statuses = gateway.plain("lw_guess"), []
        while 429 not in statuses and len(statuses) < 5000:
            statuses.append(stranger.post(b"{}").status_code)
        assert set(statuses) == {401, 429}
        assert gateway.plain().tools()
