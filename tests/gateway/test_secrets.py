"""A server gets only the variables that it was given, and no secret comes back in an error, a log or the record."""

import json

import pytest

from tests.support.clients import LineClient, code_of
from tests.support.mocks import MockServer, listing, lock, policy_for, text_result
from tests.support.waiting import eventually

TOKEN, PASSWORD = "made-up-token-marker", "made-up-password-marker"
PIN = "made-up-first-line-marker\nmade-up-second-line-marker"
VARIABLES = {"DEMO_TOKEN": TOKEN, "DEMO_DB": f"postgresql://app:{PASSWORD}@db/shop", "OTHER_KEY": "not-declared"}
ALL_OF_THEM = f"{TOKEN} {PASSWORD} {PIN}"


def with_secrets(server):
    policy = policy_for(server, {"log_in": {"args": {"pin": {"secret": True}, "tries": {"max": 3}}}})
    policy["servers"]["mock"]["env"] = {"AUTH": "Bearer ${DEMO_TOKEN}", "DB": "${DEMO_DB}", "LEVEL": "warn"}
    return policy


def new_server(project):
    server = MockServer(project, "mock", [listing("log_in", {"pin": "string", "tries": "integer"})])
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        lock(project, with_secrets(server))
    return server


def stored(project):
    return b"".join(path.read_bytes() for path in project.state.parent.iterdir()).decode(errors="replace")


@pytest.fixture(scope="module")
def server(shared):
    return new_server(shared)


@pytest.fixture(scope="module")
def client(shared, server):
    with LineClient(shared, env=VARIABLES) as client:
        client.ask("tools/list")
        yield client


def test_a_server_gets_the_base_variables_and_its_own_and_starts_beside_the_policy(shared, server, client):
    start = server.logged("start")[-1]
    set_by_python_itself = {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
    base = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}
    own = {name: value for name, value in start["env"].items() if name not in base | set_by_python_itself}
    assert own == {"AUTH": f"Bearer {TOKEN}", "DB": VARIABLES["DEMO_DB"], "LEVEL": "warn"}
    assert "PATH" in start["env"]
    assert start["cwd"] == str(shared.folder)


def test_the_lock_holds_no_setting(shared, server):
    assert "marker" not in (shared.folder / "leastwise.lock").read_text()


@pytest.mark.parametrize(
    "step",
    [
        {"result": text_result(ALL_OF_THEM, isError=True, structuredContent={"sent": ALL_OF_THEM})},
        {"result": text_result("No", isError=True, _meta={"sent": ALL_OF_THEM})},
        {"error": {"code": -32603, "message": ALL_OF_THEM, "data": ALL_OF_THEM}},
        {"stderr": ALL_OF_THEM},
        {"stdout": ALL_OF_THEM},
        {"stderr": json.dumps({"sent": ALL_OF_THEM})},
        {"send": {"method": "notifications/message", "params": {"level": TOKEN, "data": ALL_OF_THEM}}},
        {"send": {"id": "q", "method": "sampling/createMessage", "params": {"messages": TOKEN}}},
    ],
    ids=["error result", "metadata", "protocol error", "stderr", "stdout", "JSON log", "notification", "request"],
)
def test_a_secret_that_a_failing_server_repeats_goes_no_further(shared, server, client, step, request):
    last_line = f"end of {request.node.callspec.id}"
    answer = [] if step.keys() & {"result", "error"} else [{"error": {"code": -32603, "message": "No"}}]
    server.script("log_in", step, *answer, {"stderr": last_line})

    result = client.call("log_in", {"pin": PIN, "tries": 1})

    eventually(lambda: f"[mock] {last_line}" in client.stderr)
    assert server.calls[-1] == ("log_in", {"pin": PIN, "tries": 1})
    assert code_of(result) == "tool_failed"
    assert "marker" not in json.dumps(result) + client.stderr + stored(shared)


@pytest.mark.parametrize("arguments", [{"pin": PIN, "tries": 4}, {"pin": [PIN], "tries": 1}, {"pni": PIN, "tries": 1}])
def test_a_refusal_repeats_no_secret(shared, server, client, arguments):
    before = server.calls
    result = client.call("log_in", arguments)
    assert result["_meta"]["leastwise"]["status"] == "denied"
    assert server.calls == before
    assert "marker" not in json.dumps(result) + client.stderr + stored(shared)


def test_the_last_words_of_a_server_that_cannot_start_are_shown_without_its_secrets(project):
    new_server(project).script("(start)", {"stderr": f"bad token {TOKEN}"}, {"exit": 1})
    done = project.run("lock", env=VARIABLES)
    assert done.returncode == 1
    assert "bad token [secret]" in done.stderr
    assert "marker" not in done.stderr
