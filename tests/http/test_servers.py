"""Servers behind the shared gateway: whose state they hold, and what one that breaks does to the rest."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from leastwise import Caller, PolicyError
from tests.servers.sites import Remote, policy_on
from tests.support.clients import code_of
from tests.support.http import HttpGateway
from tests.support.mocks import FOR_EVER, MockServer, lock, policy_for, text_result
from tests.support.waiting import eventually, is_running


def test_what_one_caller_leaves_in_a_server_is_not_anothers(project):
    remote = project.closing.enter_context(Remote("legacy"))
    lock(project, policy_on(remote))
    with HttpGateway(project) as gateway:
        clients = [gateway.plain(gateway.token(name)) for name in ("ann", "bob", "ann")]
        notes = [it.call("note", {"text": text})["content"][0]["text"] for it, text in zip(clients, "abc", strict=True)]
    assert notes == ["a", "b", "a c"]


def test_a_broken_server_is_named_and_holds_up_no_other(project, era):
    well, broken = MockServer(project, "well", ["look", "hidden"]), MockServer(project, "broken", ["pay"])
    policy, more = policy_for(well, ["look"]), policy_for(broken, ["pay"])
    policy = {key: policy[key] | more[key] for key in policy} | {"roles": {"user": {"tools": ["look", "pay"]}}}
    lock(project, policy)
    broken.script("(start)", {"exit": 1})
    with HttpGateway(project) as gateway:
        client = gateway.plain(era=era)
        assert client.tools() == ["look"]
        assert [code_of(client.call(tool)) for tool in ("pay", "look")] == ["tool_failed", None]
        assert client.ask("tools/call", name="hidden")["error"]["code"] == -32602
        assert "the server `broken` is not available" in gateway.stderr
    assert (well.calls, broken.calls) == ([("look", {})], [])


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_no_callers_process_outlives_the_gateway(project, ending):
    server = MockServer(project, "mock", ["look"])
    lock(project, policy_for(server, ["look"]))
    server.reset()
    server.script("(start)", {"start_child": True})
    server.script("(end)", FOR_EVER)
    with HttpGateway(project) as gateway:
        assert [code_of(gateway.plain(gateway.token(name)).call("look")) for name in ("ann", "bob")] == [None, None]
        assert sum(map(is_running, server.pids)) == 4
        getattr(gateway.process, ending)()
        eventually(lambda: not any(map(is_running, server.pids)))


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_server_that_floods_its_output_holds_up_no_other_caller(project, stream):
    noisy = MockServer(project, "noisy", ["babble"])
    lock(project, policy_for(noisy, ["babble"]))
    noisy.script("babble", {stream: "x\n" * 30_000 + "the end"}, {"result": text_result("done")})
    with HttpGateway(project) as gateway, ThreadPoolExecutor() as pool:
        other = gateway.plain(gateway.token("other"))
        calling = pool.submit(gateway.plain().call, "babble")
        eventually(lambda: "[noisy] x" in gateway.stderr)
        assert other.http.get(f"{gateway.origin}/nowhere").status_code == 404
        eventually(lambda: "the end" in gateway.stderr)
        assert code_of(calling.result()) is None
        flood = gateway.stderr.partition("[noisy] x")[2].partition("the end")[0]
    assert "http_refusal" in flood, "the other request waited for the whole flood"


def test_a_server_can_be_started_with_a_name_for_its_caller(project):
    server = MockServer(project, "mock", ["tidy"])
    entry = server.entry(env={"FILE": "${LEASTWISE_CALLER}.jsonl"}, command=[*server.command, "${LEASTWISE_CALLER}"])
    lock(project, policy_for(server, ["tidy"], servers={"mock": entry}))
    server.reset()
    with HttpGateway(project, env={"LEASTWISE_CALLER": "ignored"}) as gateway:
        for caller in (Caller("c1", ["user"]), Caller("../c2", ["user"]), Caller("c1", ["user"], "acme")):
            assert code_of(gateway.plain(gateway.token(caller)).call("tidy")) is None
    names = [sha256(it).hexdigest()[:32] for it in (b'[null, "c1"]', b'[null, "../c2"]', b'["acme", "c1"]')]
    started = [(start["env"]["FILE"], start["arguments"]) for start in server.logged("start")]
    assert started == [(f"{name}.jsonl", [name]) for name in names]


@pytest.mark.parametrize(
    "entry",
    [
        {"command": ["notes", "${LEASTWISE_CALLER}"], "sandbox": "none", "shared": True},
        {"url": "https://example.com/${LEASTWISE_CALLER}"},
    ],
)
def test_a_name_for_the_caller_is_refused_where_it_has_no_value(project, entry):
    with pytest.raises(PolicyError, match="has no value for this server"):
        project.guard({"servers": {"notes": entry}, "roles": {"user": {"tools": []}}})


def test_the_log_says_whose_call_failed_was_refused_or_waits(project):
    server = MockServer(project, "mock", ["tidy", "wire"])
    roles = {"user": {"tools": ["tidy", "wire"]}, "manager": {"tools": []}}
    lock(project, policy_for(server, {"tidy": {}, "wire": {"ask": {"approvers": ["manager"]}}}, roles=roles))
    server.script("tidy", {"error": {"code": -32603, "message": "broken"}})
    with HttpGateway(project) as gateway:
        client = gateway.plain()
        client.call("tidy"), client.call("tidy", {"odd": 1}), client.call("wire")
    lines = [gateway.logged(event)[0] for event in ("outcome", "call", "pending")]
    whose = [(line["caller"], line["roles"], line["tool"]) for line in lines]
    assert whose == [("c1", ["user"], tool) for tool in ("tidy", "tidy", "wire")]
    assert "holds no tools" not in gateway.stderr
