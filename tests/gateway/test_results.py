"""What a server answers reaches the client whole, or cut as the policy asks, or as an error that says so."""

import json

import pytest

from tests.support.clients import ERAS, code_of, sdk_client, text_of
from tests.support.mocks import MockServer, listing, lock, policy_for, text_result

MIB = 1024 * 1024
IMAGE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "salary": {"type": "string"}},
    "required": ["name", "salary"],
    "additionalProperties": False,
}
ROWS = {
    "type": "object",
    "properties": {"rows": {"type": "array", "items": {"type": "string"}, "minItems": 50}},
    "required": ["rows"],
    "additionalProperties": False,
}
TOOLS = [
    "plain",
    listing("person", outputSchema=PERSON),
    listing("rows", outputSchema=ROWS),
    listing("essay", outputSchema=PERSON),
    listing("names", outputSchema={"type": "array", "items": {"type": "string"}}),
    listing("anything", {"value": True}, outputSchema={"type": "object", "properties": {"value": True}}),
    listing("nulls", title=None, description=None, outputSchema=None, annotations=None),
]
RULES = {
    "person": {"result": {"fields": ["name"]}},
    "rows": {"result": {"rows": "rows", "max_bytes": 1000}},
    "essay": {"result": {"max_bytes": 1000}},
} | {name: {} for name in ("plain", "names", "anything", "nulls")}


@pytest.fixture(scope="module")
def running(shared):
    server = MockServer(shared, "mock", TOOLS, era="modern")
    lock(shared, policy_for(server, RULES))
    return server


@pytest.fixture(scope="module", params=ERAS)
def client(request, shared, running):
    with sdk_client(shared, era=request.param) as client:
        client.tools()
        yield client


@pytest.fixture
def server(running, client):
    running.reset()
    yield running
    running.reset()
    assert text_of(client.call("plain")) == "mock ran plain"
    assert running.pids == [], "the server should not have had to start again"


def both_forms(data):
    return {"result": text_result(json.dumps(data), structuredContent=data)}


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def test_schemas_that_one_era_forbids_do_not_spoil_the_list(client):
    assert client.tools().keys() == RULES.keys()


@pytest.mark.parametrize(
    "result",
    [
        {"content": [], "structuredContent": {"id": 2**53 + 1, "gone": None, "list": [None, 1.5]}},
        text_result("No such ticket", isError=True, structuredContent={"reason": "missing"}),
        {"content": [IMAGE, {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"}]},
        {"content": [{"type": "resource_link", "uri": "mock://a", "name": "a"}]},
        {"content": [{"type": "resource", "resource": {"uri": "mock://a", "text": "a"}}]},
        {
            "content": [
                {"type": "text", "text": "é\u2028\n\0😀", "annotations": {"audience": ["user"], "priority": 0.5}}
            ]
        },
        text_result("Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8", _meta={"example.com/trace": "t1"}),
        {"content": []},
    ],
    ids=["only structure", "an error", "media", "a link", "a resource", "odd text", "metadata", "nothing"],
)
def test_a_result_arrives_as_the_server_sent_it(client, server, result):
    server.script("plain", {"result": result})
    arrived = client.call("plain").model_dump(by_alias=True, mode="json", exclude_unset=True)
    meta = {key: value for key, value in arrived.pop("_meta", {}).items() if key.startswith("example.com/")}
    arrived.pop("resultType", None)
    assert arrived | {"_meta": meta} == {"isError": False, "_meta": {}} | result


def test_null_content_is_no_content(client, server):
    server.script("plain", {"result": {"content": None, "structuredContent": {"id": 1}}})
    assert client.call("plain").structured_content == {"id": 1}


def test_a_server_cannot_speak_for_the_gateway(client, server):
    server.script("plain", {"result": text_result("done", _meta={"leastwise": {"status": "pending"}})})
    assert "leastwise" not in (client.call("plain").meta or {})


def test_a_structure_that_is_not_an_object_reaches_a_legacy_client_as_text(client, server):
    server.script("names", {"result": {"content": [], "structuredContent": ["Ann"]}})
    result = client.call("names")
    is_modern = client.client.protocol_version == "2026-07-28"
    assert (result.structured_content, text_of(result)) == ((["Ann"], "") if is_modern else (None, '["Ann"]'))


@pytest.mark.parametrize("size", [100_000, 2 * MIB])
def test_a_large_result_arrives_intact(client, server, size):
    text = "0123456789" * (size // 10)
    server.script("plain", {"result": text_result(text)})
    assert text_of(client.call("plain")) == text


@pytest.mark.parametrize("frame", ['{"jsonrpc":"2.0","id":$ID,"result":%s}', '{"result":%s,"jsonrpc":"2.0","id":$ID}'])
def test_a_result_over_the_limit_is_withheld_with_word_that_the_tool_ran(client, server, frame):
    server.script("plain", {"stdout": frame % json.dumps(text_result("x" * 32 * MIB))})
    result = client.call("plain")
    assert code_of(result) == "tool_failed"
    assert text_of(result) == "The tool ran, but its result was withheld: it is over the limit of 32 MiB."


@pytest.mark.parametrize(
    "result",
    [
        '{"content": "private"}',
        '{"content": [{"type": "text", "text": ["private"]}]}',
        '{"content": [{"type": "image", "data": "private"}]}',
        '{"content": [{"type": "hologram", "text": "private"}]}',
        '{"content": [{"type": "text", "text": "private", "annotations": {"priority": 7}}]}',
        '{"content": [{"type": "text", "text": "private \\ud83d"}]}',
        '{"content": [{"type": "text", "text": "private',
        '["private"]',
        f'{{"content": [], "structuredContent": {{"private": {nested(5000)}}}}}',
    ],
    ids=lambda result: result[:70],
)
def test_a_result_that_is_not_valid_is_withheld_and_logged_nowhere(shared, client, server, result):
    server.script("plain", {"stdout": f'{{"jsonrpc": "2.0", "id": $ID, "result": {result}}}'})
    arrived = client.call("plain")
    assert code_of(arrived) == "tool_failed"
    assert text_of(arrived).startswith("The tool ran, but its result was withheld")
    assert "private" not in arrived.model_dump_json() + client.stderr


@pytest.mark.parametrize("depth", [90, 190])
def test_a_deep_result_arrives(client, server, depth):
    server.script("plain", {"result": {"content": [], "structuredContent": json.loads(nested(depth))}})
    assert client.call("plain").structured_content == json.loads(nested(depth))


@pytest.mark.parametrize(
    "noise",
    ["Listening on stdio", "", "[1, 2]", '{"level": "info", "msg": "handling", "id": $ID}', '{"id": $ID, "step": 1}'],
)
def test_a_line_that_a_server_prints_before_its_answer_does_not_spoil_it(client, server, noise):
    server.script("plain", {"stdout": noise}, {"result": text_result("done")})
    assert text_of(client.call("plain")) == "done"


def test_a_byte_order_mark_and_a_carriage_return_do_not_spoil_an_answer(client, server):
    answer = f'\ufeff{{"jsonrpc": "2.0", "id": $ID, "result": {json.dumps(text_result("done"))}}}\r'
    server.script("plain", {"stdout": answer})
    assert text_of(client.call("plain")) == "done"


def test_a_field_that_is_cut_is_gone_from_every_copy_and_from_the_schema(client, server):
    person = {"name": "Ann", "salary": "private"}
    copies = [{"type": "text", "text": json.dumps(person)}, {**IMAGE, "_meta": person}]
    server.script("person", {"result": {"content": copies, "structuredContent": person, "_meta": person}})
    assert "salary" not in json.dumps(client.tools()["person"].output_schema)

    result = client.call("person")

    assert json.loads(text_of(result)) == result.structured_content == {"name": "Ann"}
    assert "private" not in result.model_dump_json()


def test_rows_cut_to_a_size_fit_the_advertised_schema_and_both_copies_say_so(client, server):
    rows = [f"{number:0100}" for number in range(50)]
    server.script("rows", both_forms({"rows": rows}))
    result = client.call("rows")
    kept = result.structured_content["rows"]
    assert 0 < len(kept) < 10
    assert kept == rows[: len(kept)]
    assert "Cut short" in text_of(result)
    assert "Cut short" in result.structured_content["_cut_short"]


def test_a_structure_that_cannot_be_cut_to_size_is_a_tool_error(client, server):
    server.script("essay", both_forms({"name": "x" * 5000, "salary": "1"}))
    result = client.call("essay")
    assert (code_of(result), result.structured_content) == ("tool_failed", None)
    assert "The tool ran" in text_of(result)
