"""The official client is asked for the approvals that are its user's to give, in both eras."""

import asyncio
import queue
import re
import time
from concurrent.futures import Future
from functools import partial
from itertools import product

import pytest
from mcp_types import ElicitResult

from tests.gateway.bank import MANAGER, ME, YES, clear_pending, new_order, open_bank
from tests.support.clients import ERAS, code_of, sdk_client, text_of
from tests.support.http import HttpGateway
from tests.support.project import Project
from tests.support.waiting import PATIENCE


class Person:
    def __init__(self):
        self.forms = queue.Queue()
        self.usual_answer = None

    async def __call__(self, context, form):
        answer = Future()
        self.forms.put((form, answer))
        return ElicitResult(**(self.usual_answer or await asyncio.wrap_future(answer)))

    def next_form(self):
        return self.forms.get(timeout=PATIENCE)


@pytest.fixture(scope="module", params=list(product(["stdio", "http"], ERAS)), ids="-".join)
def running(request, tmp_path_factory):
    project, person = Project(tmp_path_factory.mktemp("project").resolve()), Person()
    with project.closing:
        server, guard = open_bank(project)
        transport, era = request.param
        is_stdio = transport == "stdio"
        connect = partial(sdk_client, project) if is_stdio else project.closing.enter_context(HttpGateway(project)).sdk
        with connect(era=era, elicitation_callback=person) as client:
            yield client, person, server, guard


@pytest.fixture
def bank(running):
    _, person, server, guard = running
    person.__init__()
    server.reset()
    clear_pending(guard)
    return running


def test_a_yes_runs_the_call_once_and_the_form_shows_the_whole_approval(bank):
    client, person, server, guard = bank
    arguments = new_order()
    calling = client.begin("call_tool", "refund", arguments)
    form, answer = person.next_form()
    [approval] = guard.approvals.pending()
    assert form.message == str(approval)
    assert form.requested_schema["properties"]["approve"]["default"] is False
    assert server.calls == []

    answer.set_result(YES)

    assert text_of(calling.result()) == "bank ran refund"
    assert server.calls == [("refund", arguments)]
    used = guard.approvals.get(approval.id)
    assert (used.state, used.decided_by) == ("used", "c1")


def test_a_yes_does_not_cover_the_same_call_again(bank):
    client, person, server, _ = bank
    arguments, person.usual_answer = new_order(), YES
    client.call("refund", arguments)
    person.usual_answer = {"action": "cancel"}
    assert code_of(client.call("refund", arguments)) == "approval_required"
    assert (person.forms.qsize(), len(server.calls)) == (2, 1)


def test_a_call_under_the_threshold_asks_nobody(bank):
    client, person, _, _ = bank
    assert code_of(client.call("refund", new_order(100))) is None
    assert person.forms.empty()


@pytest.mark.parametrize("amount", [{}, {"amount": "500"}], ids=["a default", "text"])
def test_the_form_shows_the_final_values_and_those_run(bank, amount):
    client, person, server, _ = bank
    order, person.usual_answer = new_order()["order"], YES
    client.call("refund", {"order": order, **amount})
    assert '"amount": 500\n' in person.next_form()[0].message
    assert server.calls == [("refund", {"order": order, "amount": 500})]


def test_a_secret_is_masked_in_the_form_and_reaches_the_tool(bank):
    client, person, server, _ = bank
    arguments, person.usual_answer = {"order": "made-up-marker", "amount": 1}, YES
    client.call("sign", arguments)
    assert "made-up-marker" not in person.next_form()[0].message
    assert server.calls == [("sign", arguments)]


@pytest.mark.parametrize("no", [{"action": "decline"}, {"action": "accept", "content": {"approve": False}}], ids=str)
def test_a_no_is_final(bank, no):
    client, person, server, _ = bank
    arguments, person.usual_answer = new_order(), no
    assert code_of(client.call("refund", arguments)) == "approval_denied"
    person.usual_answer = YES
    assert code_of(client.call("refund", arguments)) == "approval_denied"
    assert (person.forms.qsize(), server.calls) == (1, [])


@pytest.mark.parametrize(
    "answer",
    [
        {"action": "cancel"},
        {"action": "cancel", "content": {"approve": True}},
        {"action": "accept"},
        {"action": "accept", "content": {}},
        {"action": "accept", "content": {"approve": "true"}},
        {"action": "accept", "content": {"approve": 1}},
        {"action": "accept", "content": {"approve": 0}},
    ],
    ids=str,
)
def test_any_other_answer_leaves_it_pending_and_names_it(bank, answer):
    client, person, server, guard = bank
    person.usual_answer = answer
    result = client.call("refund", new_order())
    [approval] = guard.approvals.pending()
    assert result.is_error
    assert result.meta["leastwise"] == {"status": "pending", "code": "approval_required", "approval_id": approval.id}
    assert approval.id in text_of(result)
    assert not re.search("leastwise|://|`", text_of(result))
    assert (person.forms.qsize(), server.calls) == (1, [])


def test_a_retry_joins_the_same_approval(bank):
    client, person, server, guard = bank
    arguments, person.usual_answer = new_order(), {"action": "cancel"}
    approval_id = client.call("refund", arguments).meta["leastwise"]["approval_id"]
    person.usual_answer = YES
    assert code_of(client.call("refund", arguments)) is None
    assert (guard.approvals.get(approval_id).state, len(server.calls)) == ("used", 1)


def test_two_open_questions_keep_their_own_answers(bank):
    client, person, server, _ = bank
    first, second = new_order(), new_order()
    calling_first, (_, answer_first) = client.begin("call_tool", "refund", first), person.next_form()
    calling_second, (_, answer_second) = client.begin("call_tool", "refund", second), person.next_form()
    answer_second.set_result({"action": "decline"})
    assert code_of(calling_second.result()) == "approval_denied"
    answer_first.set_result(YES)
    assert code_of(calling_first.result()) is None
    assert server.calls == [("refund", first)]


def test_a_person_may_take_longer_than_the_tools_timeout(bank):
    client, person, server, _ = bank
    calling = client.begin("call_tool", "quick", new_order())
    _, answer = person.next_form()
    time.sleep(1.1)
    answer.set_result(YES)
    assert (code_of(calling.result()), len(server.calls)) == (None, 1)


def test_the_budget_is_charged_once_for_a_call_that_asked(bank):
    client, person, server, _ = bank
    arguments, person.usual_answer = new_order(500), YES
    assert [code_of(client.call("credit", arguments)) for _ in range(3)] == [None, None, "over_budget"]
    assert (person.forms.qsize(), len(server.calls)) == (2, 2)


def test_a_suspension_that_comes_while_the_form_is_open_stops_the_call(bank):
    client, person, server, guard = bank
    calling = client.begin("call_tool", "refund", new_order())
    _, answer = person.next_form()
    guard.suspend(tool="refund")
    answer.set_result(YES)
    result = calling.result()
    guard.resume(tool="refund")
    assert (code_of(result), server.calls) == ("suspended", [])


def test_the_caller_is_not_asked_for_a_managers_yes(bank):
    client, person, server, guard = bank
    arguments, person.usual_answer = new_order(), YES
    approval_id = client.call("wire", arguments).meta["leastwise"]["approval_id"]
    guard.approvals.approve(approval_id, by=MANAGER)
    assert code_of(client.call("wire", arguments | {"amount": 6400})) == "approval_required"
    assert server.calls == []
    assert code_of(client.call("wire", arguments)) is None
    assert (person.forms.qsize(), server.calls) == (0, [("wire", arguments)])


def test_the_model_cannot_approve_with_an_argument(bank):
    client, _, server, _ = bank
    for name in ("confirm", "approve"):
        assert code_of(client.call("refund", new_order() | {name: True})) == "invalid_arguments"
    assert server.calls == []


@pytest.mark.parametrize("era", ERAS)
def test_a_client_that_cannot_ask_is_told_of_the_approval_and_may_repeat_the_call(project, era):
    (server, guard), arguments = open_bank(project), new_order()
    with sdk_client(project, era=era) as client:
        ours = client.call("refund", arguments).meta["leastwise"]
        assert (ours["status"], server.calls) == ("pending", [])
        guard.approvals.approve(ours["approval_id"], by=ME)
        assert code_of(client.call("refund", arguments)) is None
    assert server.calls == [("refund", arguments)]
