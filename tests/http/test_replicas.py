"""Two replicas on one PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle

import httpx2
import pytest

from tests.http.office import Office, policy
from tests.support.clients import code_of
from tests.support.http import FORMS, HttpGateway
from tests.support.waiting import eventually

YES = {"action": "accept", "content": {"approve": True}}
BUDGET, PAYMENT = 600, 3


@pytest.fixture
def office(project, cluster):
    project.state_url = project.closing.enter_context(cluster.database())
    tools = policy()["tools"]
    tools["pay"]["budget"] = [{"sum": "amount", "max": BUDGET, "per": "1h"}]
    return Office(project, tools=tools)


@pytest.fixture
def replicas(project, office):
    with HttpGateway(project) as first, HttpGateway(project) as second:
        yield first, second


def test_a_modern_call_asks_on_one_and_finishes_on_the_other(replicas, office):
    client = replicas[0].plain(capabilities=FORMS)
    state = client.call("wire", {"amount": 640})["requestState"]
    replicas[0].process.kill()
    client.url, answer = replicas[1].url, {"requestState": state, "inputResponses": {"approval": YES}}
    assert client.call("wire", {"amount": 6400}, **answer)["resultType"] == "input_required"
    assert code_of(client.call("wire", {"amount": 640}, **answer)) is None
    assert office.runs == [["wire", 640]]


def test_a_legacy_clients_answer_and_cancellation_may_reach_the_other(replicas, office):
    client = replicas[0].plain(era="legacy", capabilities=FORMS)
    with client.stream(client.message("tools/call", name="wire", arguments={"amount": 640})) as messages:
        question = next(messages)
        client.url = replicas[1].url
        assert client.post({"jsonrpc": "2.0", "id": question["id"], "result": YES}).status_code == 202
        assert code_of(next(messages)["result"]) is None
    assert office.runs == [["wire", 640]]

    message = client.message("tools/call", name="slow")
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(client.post, message)
        office.wait_for("slow")
        client.url = replicas[0].url
        client.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": message["id"]}})
        office.wait_for("cancelled")
    assert calling.result().text == ""


def test_they_hold_one_budget_and_one_approval_under_load_while_one_is_killed(project, replicas, office):
    token = replicas[0].token()
    asked = replicas[0].plain(token).call("wire", {"amount": 640})["_meta"]["leastwise"]["approval_id"]

    def work(era):
        client, urls, paid = replicas[1].plain(token, era=era), cycle(it.url for it in replicas), 0
        while True:
            client.url = next(urls)
            with suppress(httpx2.TransportError):
                client.call("wire", {"amount": 640})
                code = code_of(client.call("pay", {"amount": PAYMENT}))
                if code == "over_budget":
                    return paid
                assert code is None
                paid += 1

    with ThreadPoolExecutor(8) as pool:
        workers = [pool.submit(work, era) for era in ("legacy", "modern") * 4]
        eventually(lambda: len(office.runs) >= 20)
        with project.guard() as guard:
            guard.approvals.approve(asked, by=replicas[0].tokens.list()[0].caller)
        eventually(lambda: ["wire", 640] in office.runs)
        replicas[0].process.kill()
        at_kill = office.runs.count(["pay", PAYMENT])
    answered, ran = sum(worker.result() for worker in workers), office.runs.count(["pay", PAYMENT])

    recorded = [row for row in office.recorded("pay") if row["status"] != "denied"]
    assert at_kill < answered <= ran <= len(recorded) == BUDGET // PAYMENT
    assert ran >= len(recorded) - len(workers)
    assert office.runs.count(["wire", 640]) == 1
    assert project.run("audit", "verify").returncode == 0
