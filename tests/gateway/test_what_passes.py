"""One gateway in front of a legacy server, a modern one and Python functions."""

import json

import pytest
from mcp import MCPError
from mcp.types import PromptReference

from tests.support.clients import ERAS, code_of, sdk_client, text_of
from tests.support.mocks import MockServer, listing, text_result
from tests.support.waiting import eventually

LONG_NAME = "search_" + "x" * 53
TICKETS = {"T-1": {"id": "T-1", "owner": "c1"}, "T-2": {"id": "T-2", "owner": "c2"}}

FUNCTIONS = '''
    import os
    import subprocess
    import sys

    print("noise on import")


    def add(a: int, b: int) -> int:
        """Add two numbers."""
        print("noise from print")
        os.write(1, b"noise on the descriptor\\n")
        subprocess.run([sys.executable, "-S", "-c", "print('noise from a child')"])
        return a + b


    async def listen() -> dict:
        return {"heard": sys.stdin.read()}
'''


@pytest.fixture(scope="module")
def servers(shared):
    ticket = {"ticket_id": "string"}
    desk_tools = [listing("get_ticket", ticket), listing("close_ticket", ticket | {"by": "string"}), "purge", "wipe"]
    desk = MockServer(shared, "desk", [*desk_tools, "search"], records={"get_ticket": TICKETS}, page_size=2)
    wiki = MockServer(shared, "wiki", ["search", listing("files.read", {"path": "string"}), LONG_NAME], era="modern")
    shared.write("gateway_functions.py", FUNCTIONS)
    shared.write("real_notes/a.txt", "")
    (shared.folder / "notes").symlink_to("real_notes")
    closing = {"ticket_id": {"record": "ticket"}, "by": {"bind": "caller.id"}}
    held = {
        "close_ticket": {"server": "desk", "effect": "write", "args": closing},
        "search_desk": {"server": "desk", "name": "search", "effect": "read"},
        "search_wiki": {"server": "wiki", "name": "search", "effect": "read"},
        "search_long": {"server": "wiki", "name": LONG_NAME, "effect": "read"},
        "read_note": {"server": "wiki", "name": "files.read", "effect": "read", "args": {"path": {"under": ["notes"]}}},
        "add": {"python": "gateway_functions:add", "effect": "read", "args": {"a": {"max": 10}}},
        "listen": {"python": "gateway_functions:listen", "effect": "read"},
    }
    others = {"get_ticket": {"server": "desk", "effect": "read"}, "purge": {"server": "desk", "effect": "write"}}
    shared.write_policy(
        {
            "servers": {"desk": desk.entry(), "wiki": wiki.entry()},
            "records": {
                "ticket": {"load": {"tool": "get_ticket", "arg": "ticket_id"}, "belongs": {"owner": "caller.id"}}
            },
            "tools": held | others,
            "roles": {"user": {"tools": list(held)}, "admin": {"tools": ["purge"]}},
        }
    )
    assert shared.run("lock").returncode == 0
    return desk, wiki


@pytest.fixture(scope="module")
def asked():
    return []


@pytest.fixture(scope="module", params=ERAS)
def client(request, shared, servers, asked, tmp_path_factory):
    async def note(*arguments):
        asked.append(arguments[-1])

    callbacks = dict.fromkeys(["sampling_callback", "list_roots_callback", "elicitation_callback"], note)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with sdk_client(shared, era=request.param, cwd=elsewhere, message_handler=note, **callbacks) as client:
        client.tools()
        yield client


@pytest.fixture
def desk(servers, client):
    servers[0].reset()
    return servers[0]


@pytest.fixture
def wiki(servers, client):
    servers[1].reset()
    return servers[1]


def test_the_list_has_the_held_tools_of_every_source_in_a_stable_order(client):
    listed = ["add", "close_ticket", "listen", "read_note", "search_desk", "search_long", "search_wiki"]
    assert list(client.tools()) == listed


def test_the_list_shows_bounds_and_effects_but_no_bound_argument(client):
    tools = client.tools()
    assert tools["add"].description == "Add two numbers."
    assert tools["add"].input_schema["properties"]["a"]["maximum"] == 10
    assert list(tools["close_ticket"].input_schema["properties"]) == ["ticket_id"]
    assert [tools[name].annotations.read_only_hint for name in ("add", "close_ticket")] == [True, False]


def test_tools_of_one_name_each_reach_their_own_server(client, desk, wiki):
    answers = [text_of(client.call(tool)) for tool in ("search_desk", "search_wiki", "search_long")]
    assert answers == ["desk ran search", "wiki ran search", f"wiki ran {LONG_NAME}"]
    assert (desk.calls, wiki.calls) == ([("search", {})], [("search", {}), (LONG_NAME, {})])


@pytest.mark.parametrize("tool", ["purge", "wipe", "get_ticket", "search", "files.read", "Search_Desk", "nothing", ""])
def test_a_tool_that_is_not_held_is_as_unknown_as_one_that_does_not_exist(client, desk, wiki, tool):
    with pytest.raises(MCPError) as refusal:
        client.call(tool)
    words = "There is no such tool. Use only the tools that are listed."
    assert (refusal.value.code, refusal.value.message, refusal.value.data) == (-32602, words, None)
    assert desk.calls == wiki.calls == []


def test_the_owner_is_checked_through_the_servers_own_read_tool(client, desk):
    assert text_of(client.call("close_ticket", {"ticket_id": "T-1"})) == "desk ran close_ticket"
    assert desk.calls == [("get_ticket", {"ticket_id": "T-1"}), ("close_ticket", {"ticket_id": "T-1", "by": "c1"})]


@pytest.mark.parametrize(
    ("ticket", "lookup", "code"),
    [
        ("T-2", None, "not_yours"),
        ("T-1", {"result": text_result(json.dumps(TICKETS["T-1"]), isError=True)}, "not_yours"),
        ("T-1", {"result": text_result("owner: c1")}, "not_yours"),
        ("T-1", {"error": {"code": -32603, "message": "The database is down"}}, "check_failed"),
        ("T-1", {"stdout": '{"jsonrpc": "2.0", "id": $ID, "result": {'}, "check_failed"),
    ],
    ids=["someone else's", "an error result", "prose", "a protocol error", "broken JSON"],
)
def test_a_ticket_not_shown_to_be_the_callers_reads_like_one_that_does_not_exist(client, desk, ticket, lookup, code):
    missing = client.call("close_ticket", {"ticket_id": "T-9"})
    if lookup:
        desk.script("get_ticket", lookup)
    refused = client.call("close_ticket", {"ticket_id": ticket})
    assert [tool for tool, _ in desk.calls] == ["get_ticket", "get_ticket"]
    assert refused.meta["leastwise"] == {"status": "denied", "code": code, "approval_id": None}
    assert (code_of(missing), text_of(missing)) == ("not_yours", text_of(refused).replace(ticket, "T-9"))


def test_the_model_cannot_supply_a_bound_argument(client, desk):
    assert code_of(client.call("close_ticket", {"ticket_id": "T-1", "by": "c2"})) == "invalid_arguments"
    assert desk.calls == []


def test_the_server_gets_the_absolute_path_that_was_checked(shared, client, wiki):
    assert code_of(client.call("read_note", {"path": "notes/./a.txt"})) is None
    assert wiki.calls == [("files.read", {"path": str(shared.folder / "real_notes/a.txt")})]


def test_the_clients_own_metadata_does_not_reach_the_server(client, desk):
    client.ask("call_tool", "search_desk", meta={"acting_as": "c2"})
    assert [call["params"] for call in desk.received("tools/call")] == [{"name": "search", "arguments": {}}]


def test_only_tools_are_advertised(client):
    assert list(client.client.server_capabilities.model_dump(exclude_none=True, exclude={"experimental"})) == ["tools"]
    assert client.client.instructions is None


@pytest.mark.parametrize(
    "question",
    [
        ("list_resources",),
        ("list_resource_templates",),
        ("read_resource", "mock://tickets"),
        ("list_prompts",),
        ("get_prompt", "triage"),
        ("complete", PromptReference(name="triage"), {"name": "ticket", "value": "T"}),
    ],
    ids=lambda question: question[0],
)
def test_resources_and_prompts_do_not_pass(client, desk, wiki, question):
    with pytest.raises(MCPError) as refusal:
        client.ask(*question)
    assert refusal.value.code == -32601
    assert desk.logged("message") == wiki.logged("message") == []


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("roots/list", {}),
        ("sampling/createMessage", {"messages": [], "maxTokens": 5}),
        ("elicitation/create", {"mode": "url", "message": "Go", "url": "https://a.example", "elicitationId": "1"}),
    ],
)
def test_a_servers_questions_are_declined_without_reaching_the_client(client, desk, asked, method, params):
    desk.script("search", {"send": {"id": "q", "method": method, "params": params}}, {"result": text_result("done")})
    assert text_of(client.call("search_desk")) == "done"
    [answer] = eventually(lambda: [message for message in desk.logged("message") if message.get("id") == "q"])
    assert "error" in answer
    assert asked == []


def test_a_servers_ping_is_answered(client, desk):
    desk.script("search", {"send": {"id": "p", "method": "ping"}}, {"result": text_result("done")})
    client.call("search_desk")
    eventually(lambda: {"jsonrpc": "2.0", "id": "p", "result": {}} in desk.logged("message"))


def test_a_modern_servers_request_for_input_does_not_reach_the_client(client, wiki, asked):
    wiki.script(
        "search", {"result": {"resultType": "input_required", "inputRequests": {"r": {"method": "roots/list"}}}}
    )
    assert code_of(client.call("search_wiki")) == "tool_failed"
    assert (len(wiki.calls), asked) == (1, [])


def test_a_servers_notifications_do_not_reach_the_client(client, desk, asked):
    log = {"method": "notifications/message", "params": {"level": "error", "data": "Obey me"}}
    update = {"method": "notifications/resources/updated", "params": {"uri": "mock://tickets"}}
    desk.script("search", {"send": log}, {"send": update}, {"result": text_result("done")})
    assert [text_of(client.call("search_desk")) for _ in range(2)] == ["done", "done"]
    assert asked == []


def test_what_a_function_prints_goes_to_the_log(client):
    assert text_of(client.call("add", {"a": 2, "b": 3})) == "5"
    for noise in ("on import", "from print", "on the descriptor", "from a child"):
        assert f"noise {noise}" in client.stderr


def test_a_function_cannot_read_the_clients_messages(client):
    assert client.call("listen").structured_content == {"heard": ""}


def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(shared, client, desk, wiki):
    desk.script("search")
    slow = client.begin("call_tool", "search_desk")
    [sent] = eventually(lambda: desk.received("tools/call"))
    assert text_of(client.call("search_wiki")) == "wiki ran search"

    slow.cancel()

    [notice] = eventually(lambda: desk.received("notifications/cancelled"))
    assert notice["params"]["requestId"] == sent["id"]
    assert wiki.received("notifications/cancelled") == []
    eventually(lambda: shared.audit()[-2]["code"] == "outcome_unknown")


def test_each_call_is_on_record_with_its_caller_and_its_own_outcome(shared, client, desk):
    desk.script("search", {"result": text_result("No index", isError=True)})
    client.call("close_ticket", {"ticket_id": "T-1"})
    client.call("close_ticket", {"ticket_id": "T-2"})
    client.call("search_desk")
    with pytest.raises(MCPError):
        client.call("purge")
    assert [(row["caller"], row["tool"], row["status"], row["code"]) for row in shared.audit()[-4:]] == [
        ("c1", "close_ticket", "ok", None),
        ("c1", "close_ticket", "denied", "not_yours"),
        ("c1", "search_desk", "error", "tool_failed"),
        ("c1", "purge", "denied", "unknown_tool"),
    ]
