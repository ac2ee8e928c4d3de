"""A legacy client that is asked in mid-call may fail, give up or go away."""

import pytest

from leastwise import ApprovalError
from tests.gateway.bank import ME, YES, clear_pending, new_order, open_bank
from tests.support.clients import LineClient, code_of
from tests.support.waiting import PATIENCE, eventually

FORMS = {"elicitation": {}}


@pytest.fixture(scope="module")
def running(shared):
    server, guard = open_bank(shared)
    with LineClient(shared) as client:
        client.shake_hands(FORMS)
        yield client, server, guard


@pytest.fixture
def bank(running):
    running[1].reset()
    clear_pending(running[2])
    return running


def send(client, **message):
    client.send({"jsonrpc": "2.0", **message})


def question_for(client, arguments, tool="refund", request_id="call"):
    send(client, id=request_id, method="tools/call", params={"name": tool, "arguments": arguments})
    question = client.receive()
    assert question["method"] == "elicitation/create"
    return question["id"]


def assert_withdrawn(client, question):
    notice = client.receive()
    assert (notice["method"], notice["params"]["requestId"]) == ("notifications/cancelled", question)


@pytest.mark.parametrize(
    "reply",
    [
        {"error": {"code": -32601, "message": "Method not found"}},
        {"error": {"code": -32000, "message": "No window"}},
        {"result": {}},
        {"result": {"action": "yes", "content": {"approve": True}}},
        {"result": {"action": "accept", "content": True}},
    ],
    ids=str,
)
def test_an_error_or_a_malformed_answer_leaves_it_pending(bank, reply):
    client, server, guard = bank
    send(client, id=question_for(client, new_order()), **reply)
    ours = client.receive()["result"]["_meta"]["leastwise"]
    assert [approval.id for approval in guard.approvals.pending()] == [ours["approval_id"]]
    assert server.calls == []


def test_a_late_yes_to_a_cancelled_call_counts_for_nothing_and_a_retry_joins_its_approval(bank):
    client, server, guard = bank
    arguments = new_order()
    question = question_for(client, arguments)
    [approval] = guard.approvals.pending()

    send(client, method="notifications/cancelled", params={"requestId": "call"})
    assert_withdrawn(client, question)
    send(client, id=question, result=YES)
    eventually(lambda: guard.approvals.get(approval.id).state == "cancelled")
    with pytest.raises(ApprovalError, match="the call was cancelled"):
        guard.approvals.approve(approval.id, by=ME)

    question = question_for(client, arguments, request_id="retry")
    assert server.calls == []
    send(client, id=question, result=YES)
    assert code_of(client.receive()["result"]) is None
    assert (guard.approvals.get(approval.id).state, server.calls) == ("used", [("refund", arguments)])


def test_a_question_that_nobody_answers_is_withdrawn_when_the_approval_expires(bank):
    client, server, _ = bank
    question = question_for(client, new_order(), "fleeting")
    messages = {message.get("id"): message for message in (client.receive(), client.receive())}
    assert messages[None]["params"]["requestId"] == question
    assert (code_of(messages["call"]["result"]), server.calls) == ("approval_required", [])


def test_other_calls_go_on_while_a_question_is_open(bank):
    client, server, _ = bank
    question, small = question_for(client, new_order()), new_order(5)
    send(client, id="small", method="tools/call", params={"name": "refund", "arguments": small})
    assert client.receive()["id"] == "small"
    send(client, id=question, result={"action": "decline"})
    assert (client.receive()["id"], server.calls) == ("call", [("refund", small)])


def test_a_client_that_ends_with_a_question_open_cancels_the_approval(project):
    server, guard = open_bank(project)
    with LineClient(project) as client:
        client.shake_hands(FORMS)
        question_for(client, new_order())
    assert client.process.returncode == 0
    assert ([approval.state for approval in guard.approvals.recent()], server.calls) == (["cancelled"], [])


def test_a_signal_with_a_question_open_cancels_the_approval(project):
    server, guard = open_bank(project)
    with LineClient(project) as client:
        client.shake_hands(FORMS)
        question_for(client, new_order())
        client.process.terminate()
        assert client.process.wait(PATIENCE) == 0
    assert ([approval.state for approval in guard.approvals.recent()], server.calls) == (["cancelled"], [])
