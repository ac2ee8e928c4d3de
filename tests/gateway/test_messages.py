"""Whatever a client sends, it gets an answer that it can act on, and the gateway serves on."""

import json

import pytest

from tests.support.clients import LineClient, code_of, request
from tests.support.mocks import MockServer, listing, lock, policy_for

MIB = 1024 * 1024


@pytest.fixture(scope="module")
def running(shared):
    server = MockServer(shared, "mock", [listing("note", {"text": "string", "amount": "number", "extra": {}})])
    lock(shared, policy_for(server, {"note": {"args": {"amount": {"max": 10, "optional": True}}}}))
    with LineClient(shared) as client:
        client.ask("tools/list")
        yield client, server


@pytest.fixture
def server(running):
    running[1].reset()
    return running[1]


@pytest.fixture
def client(running, server):
    return running[0]


def call_with(arguments, request_id=7):
    """A call whose arguments are given as JSON text."""
    line = json.dumps(request(request_id, "tools/call", name="note", arguments="ARGUMENTS"))
    return line.encode().replace(b'"ARGUMENTS"', arguments if isinstance(arguments, bytes) else arguments.encode())


def assert_nothing_ran_and_it_serves_on(client, server):
    assert code_of(client.call("note", {"text": "next"})) is None
    assert server.calls == [("note", {"text": "next"})]


@pytest.mark.parametrize(
    ("line", "request_id", "code"),
    [
        pytest.param(b"hello", None, -32700, id="prose"),
        pytest.param(call_with("{}")[:-1], 7, -32700, id="cut off"),
        pytest.param(call_with("{'text': 1}", "a-1"), "a-1", -32700, id="wrong quotes"),
        pytest.param(call_with(b'{"text": "\xff"}'), 7, -32700, id="not UTF-8"),
        pytest.param(call_with("{}") * 2, 7, -32700, id="two on a line"),
        pytest.param(call_with(f'{{"extra": {"[" * 100_000}{"]" * 100_000}}}'), 7, -32700, id="very deep"),
        pytest.param(call_with(f'{{"amount": {"9" * 5000}}}'), 7, -32700, id="a very long number"),
        pytest.param(b"[" + call_with("{}") + b"]", None, -32600, id="a batch"),
        pytest.param(b"null", None, -32600, id="null"),
        pytest.param(b'{"id": 7, "method": "tools/call"}', 7, -32600, id="no version"),
        pytest.param(call_with("{}")[:-1] + b', "result": {}}', 7, -32600, id="a response as well"),
        pytest.param(call_with("{}", 1.5), None, -32600, id="a fraction for an id"),
        pytest.param(call_with("{}", {"n": 1}), None, -32600, id="an object for an id"),
        pytest.param(json.dumps(request(7, "tools/call")).encode(), 7, -32602, id="no name"),
        pytest.param(json.dumps(request(7, "tools/call", name="\ud83d")).encode(), 7, -32602, id="a broken name"),
        pytest.param(json.dumps(request(7, "tools/\ud83d")).encode(), 7, -32601, id="a broken method"),
    ],
)
def test_a_request_that_cannot_be_read_gets_the_protocols_error(client, server, line, request_id, code):
    client.send(line)
    reply = client.receive()
    assert (reply["id"], reply["error"]["code"]) == (request_id, code)
    assert_nothing_ran_and_it_serves_on(client, server)


@pytest.mark.parametrize("order", [["jsonrpc", "id", "method", "params"], ["method", "params", "jsonrpc", "id"]])
def test_a_request_over_the_limit_is_refused_under_its_own_id(client, server, order):
    message = request(7, "tools/call", name="note", arguments={"text": "x" * 16 * MIB})
    client.send({key: message[key] for key in order})
    error = {"code": -32600, "message": "The request is over the limit of 16 MiB, so nothing ran."}
    assert client.receive() == {"jsonrpc": "2.0", "id": 7, "error": error}
    assert_nothing_ran_and_it_serves_on(client, server)


def test_a_request_just_under_the_limit_arrives_intact(client, server):
    text = "x" * (16 * MIB - 1000)
    assert code_of(client.call("note", {"text": text})) is None
    assert server.calls == [("note", {"text": text})]


@pytest.mark.parametrize(
    "arguments",
    [
        '{"amount": NaN}',
        '{"amount": -1e999}',
        '{"text": "\\ud83d"}',
        '{"\\ud83d": 1}',
        f'{{"extra": {"[" * 70}{"]" * 70}}}',
        f'{{"extra": {"[" * 600}{"]" * 600}}}',
    ],
    ids=lambda arguments: f"{arguments[:20]} {len(arguments)}",
)
def test_arguments_that_no_tool_should_get_are_refused_in_words_for_the_model(client, server, arguments):
    client.send(call_with(arguments))
    assert code_of(client.receive()["result"]) == "invalid_arguments"
    assert_nothing_ran_and_it_serves_on(client, server)


@pytest.mark.parametrize("arguments", ["[1]", "[]", '"text"', "0", "false"])
def test_arguments_that_are_not_an_object_are_refused_and_recorded(shared, client, server, arguments):
    history = shared.guard().audit
    before = len(list(history.calls()))
    client.send(call_with(arguments))
    assert code_of(client.receive()["result"]) == "invalid_arguments"
    assert [(row["tool"], row["code"]) for row in list(history.calls())[before:]] == [("note", "invalid_arguments")]
    assert_nothing_ran_and_it_serves_on(client, server)


def test_of_a_repeated_key_the_value_that_is_checked_is_the_one_that_runs(client, server):
    client.send(call_with('{"amount": 1, "amount": 99}'))
    assert code_of(client.receive()["result"]) == "out_of_bounds"
    client.send(call_with('{"amount": 99, "amount": 1}'))
    assert code_of(client.receive()["result"]) is None
    assert server.calls == [("note", {"amount": 1})]


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b" \r",
        b'{"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "note"}}',
        b'{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": [1]}}',
        b'{"jsonrpc": "2.0", "id": 1, "result": {}}',
    ],
)
def test_a_line_that_asks_for_no_answer_gets_none(client, server, line):
    client.send(line)
    assert_nothing_ran_and_it_serves_on(client, server)


def test_a_byte_order_mark_and_a_carriage_return_are_accepted(client):
    client.send(b"\xef\xbb\xbf" + call_with("{}") + b"\r")
    assert code_of(client.receive()["result"]) is None


def test_many_calls_at_once_each_get_their_own_answer(client, server):
    client.send(b"\n".join(call_with(f'{{"amount": {amount}}}', amount) for amount in range(-50, 50)))
    codes = {reply["id"]: code_of(reply["result"]) for reply in (client.receive() for _ in range(100))}
    assert codes == {amount: None if amount <= 10 else "out_of_bounds" for amount in range(-50, 50)}
    assert sorted(arguments["amount"] for _, arguments in server.calls) == list(range(-50, 11))


def test_the_list_is_marked_as_this_callers_alone(client):
    result = client.ask("tools/list")["result"]
    assert (result["cacheScope"], result["ttlMs"]) == ("private", 0)
