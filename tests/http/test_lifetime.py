"""Cancelling, grants, and stopping."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.http.office import Office
from tests.support.clients import code_of
from tests.support.http import FORMS, HttpGateway
from tests.support.waiting import PATIENCE, eventually


def test_a_cancelled_call_stops_and_holds_up_no_other(gateway, office, era):
    with gateway.sdk(era=era) as client:
        calling = client.begin("call_tool", "slow")
        office.wait_for("slow")
        assert code_of(client.call("whoami")) is None
        calling.cancel()
        office.wait_for("cancelled")
    eventually(lambda: office.recorded("slow")[-1]["code"] == "outcome_unknown")


def test_nobody_can_cancel_another_callers_request(gateway, office):
    ann, bob = (gateway.plain(gateway.token(name), era="legacy") for name in ("ann", "bob"))
    message = ann.message("tools/call", name="slow")
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": message["id"]}}
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(ann.post, message)
        office.wait_for("slow")
        assert bob.post(cancel).status_code == 202
        assert bob.post(cancel, {"mcp-session-id": ann.headers["mcp-session-id"]}).status_code == 404
        office.let_slow_calls_end()
    assert (code_of(calling.result().json()["result"]), office.runs) == (None, [["slow"]])


def test_a_legacy_client_that_leaves_while_it_is_asked_cancels_the_approval(gateway, office):
    client = gateway.plain(era="legacy", capabilities=FORMS)
    with client.stream(client.message("tools/call", name="wire", arguments={"amount": 7})) as messages:
        assert next(messages)["method"] == "elicitation/create"
    eventually(lambda: office.project.run("approvals", "list", "--json").stdout.strip() == "[]")
    assert office.runs == []


def test_only_the_caller_who_got_a_grant_is_told(gateway, office, era):
    def listening(client):
        listen = client.message("subscriptions/listen", notifications={"toolsListChanged": True})
        return client.stream(listen if era == "modern" else None)

    ann, bob = (gateway.plain(gateway.token(f"{name}-{era}"), era=era) for name in ("ann", "bob"))
    with listening(ann) as to_ann, listening(bob) as to_bob:
        words = ["--as", f"ann-{era}", "--role", "user", "--ttl", "1h", "--reason", "cleaning"]
        assert office.project.run("grants", "add", "purge", *words).returncode == 0
        assert "notifications/tools/list_changed" in (message["method"] for message in to_ann)
        assert ("purge" in ann.tools(), "purge" in bob.tools()) == (True, False)
        gateway.tokens.revoke(caller=f"bob-{era}")
        assert "notifications/tools/list_changed" not in [message.get("method") for message in to_bob]


def test_sigterm_lets_running_calls_finish_and_takes_no_more(project, era):
    office = Office(project)
    with HttpGateway(project, "--drain", "600") as gateway, ThreadPoolExecutor() as pool:
        client, asked = gateway.plain(era=era), gateway.plain(era="legacy", capabilities=FORMS)
        calling = pool.submit(client.call, "slow")
        office.wait_for("slow")
        wire = asked.message("tools/call", name="wire", arguments={"amount": 7})
        with asked.stream(None) as changes, asked.stream(wire) as messages:
            assert next(messages)["method"] == "elicitation/create"
            gateway.process.terminate()
            assert list(changes) == []
            assert code_of(list(messages)[-1]["result"]) == "approval_required"
        eventually(lambda: _is_refused(gateway))
        office.let_slow_calls_end()
        assert code_of(calling.result()) is None
        assert gateway.process.wait(PATIENCE) == 0
    assert [row["status"] for tool in ("slow", "wire") for row in office.recorded(tool)] == ["ok", "pending"]


def _is_refused(gateway):
    try:
        assert httpx2.get(f"{gateway.origin}/readyz", trust_env=False).status_code == 503
    except httpx2.TransportError:
        return True
    return False


def test_a_call_that_outlasts_the_drain_is_cut_off_and_on_record(project):
    office = Office(project)
    with HttpGateway(project, "--drain", "1") as gateway, ThreadPoolExecutor() as pool:
        calling = pool.submit(gateway.plain().ask, "tools/call", name="slow")
        office.wait_for("slow")
        gateway.process.terminate()
        assert "may or may not have acted" in calling.result()["error"]["message"]
        assert gateway.process.wait(PATIENCE) == 0
    assert [row["code"] for row in office.recorded("slow")] == ["outcome_unknown"]


@pytest.mark.parametrize("each_store", ["postgres"], indirect=True)
def test_with_its_store_down_it_is_alive_but_not_ready_and_runs_nothing(project, each_store, cluster):
    office = Office(project)
    with HttpGateway(project) as gateway:
        client = gateway.plain()

        def statuses():
            probes = [client.http.get(gateway.origin + path) for path in ("/healthz", "/readyz")]
            return [it.status_code for it in (*probes, client.post(client.message("tools/call", name="whoami")))]

        cluster.stop()
        try:
            assert (statuses(), office.runs) == ([200, 503, 503], [])
        finally:
            cluster.start()
        eventually(lambda: statuses() == [200, 200, 200])


@pytest.mark.parametrize("capabilities", [{}, FORMS], ids=["plain", "forms"])
def test_each_of_many_calls_that_are_cut_off_has_its_outcome(project, each_store, capabilities):
    office, calls = Office(project), 40
    with HttpGateway(project, "--drain", "1") as gateway, ThreadPoolExecutor(calls) as pool:
        client = gateway.plain(capabilities=capabilities)
        for _ in range(calls):
            pool.submit(client.ask, "tools/call", name="slow")
        office.wait_for("slow", calls)
        gateway.process.terminate()
        assert gateway.process.wait(PATIENCE) == 0
    assert [row.get("code") for row in office.recorded("slow")] == ["outcome_unknown"] * calls


def test_it_does_not_start_on_a_store_that_it_cannot_read(project):
    Office(project)
    done = project.run("serve", "--http", "127.0.0.1:0", "--state", project.write("state.db", "not a store" * 100))
    assert (done.returncode, "--state" in done.stderr, "Serving" in done.stderr) == (1, True, False), done.stderr
