"""A modern client's answer counts only beside the state that came with its question."""

import asyncio

import pytest

from leastwise import Caller
from leastwise.gateway.request_state import approval_in, sealed
from leastwise.gateway.seals import Seals
from tests.gateway.bank import ME, YES, clear_pending, new_order, open_bank
from tests.support.clients import LineClient, code_of
from tests.support.waiting import eventually

FORMS = {"elicitation": {"form": {}}}


@pytest.fixture(scope="module")
def running(shared):
    server, guard = open_bank(shared)
    with LineClient(shared) as client:
        yield client, server, guard


@pytest.fixture
def bank(running):
    running[1].reset()
    clear_pending(running[2])
    return running


def state_for(client, arguments, tool="refund"):
    return client.call(tool, arguments, capabilities=FORMS)["requestState"]


def answer(client, arguments, state, tool="refund", responses=None):
    responses = {"approval": YES} if responses is None else responses
    return client.call(tool, arguments, capabilities=FORMS, requestState=state, inputResponses=responses)


def assert_asked_again(result, server, guard):
    assert (result["resultType"], server.calls) == ("input_required", [])
    assert "approved" not in {approval.state for approval in guard.approvals.recent()}


def test_a_state_and_its_yes_run_the_call_once(bank):
    client, server, guard = bank
    arguments = new_order()
    state = state_for(client, arguments)
    assert code_of(answer(client, dict(reversed(arguments.items())), state)) is None
    assert server.calls == [("refund", arguments)]
    server.reset()
    for _ in range(2):
        assert_asked_again(answer(client, arguments, state), server, guard)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda state: None, id="none"),
        pytest.param(lambda state: {"state": state}, id="an object"),
        pytest.param(lambda state: state.split(".")[0], id="the approval's id"),
        pytest.param(lambda state: state[:-64] + "0" * 64, id="another seal"),
        pytest.param(lambda state: state.replace(".", ".9", 1), id="a later expiry"),
        pytest.param(lambda state: state[:-1] + "\ud83d", id="broken text"),
    ],
)
def test_a_yes_without_valid_state_is_ignored(bank, spoil):
    client, server, guard = bank
    arguments = new_order()
    assert_asked_again(answer(client, arguments, spoil(state_for(client, arguments))), server, guard)


@pytest.mark.parametrize(
    ("tool", "change"), [("refund", {"amount": 6400}), ("refund", {"order": "another"}), ("credit", {})], ids=str
)
def test_a_yes_with_a_changed_call_is_ignored(bank, tool, change):
    client, server, guard = bank
    arguments = new_order()
    assert_asked_again(answer(client, arguments | change, state_for(client, arguments), tool), server, guard)


def test_a_state_cannot_be_moved_to_another_approval(bank):
    client, server, guard = bank
    arguments = new_order()
    mine, other = state_for(client, arguments), state_for(client, new_order())
    moved = f"{other.partition('.')[0]}.{mine.partition('.')[2]}"
    assert_asked_again(answer(client, arguments, moved), server, guard)


def test_one_callers_state_is_nothing_to_another(shared, bank):
    client, server, guard = bank
    arguments = new_order()
    with LineClient(shared, ("--as", "c2", "--role", "user")) as other:
        state = state_for(other, arguments)
    assert_asked_again(answer(client, arguments, state), server, guard)
    guard.approvals.deny(state.partition(".")[0], by=Caller("c2", ["user"]))


def test_a_yes_after_the_approval_expired_runs_nothing(bank):
    client, server, guard = bank
    arguments = new_order()
    state = state_for(client, arguments, "fleeting")
    eventually(lambda: not guard.approvals.pending())
    assert_asked_again(answer(client, arguments, state, "fleeting"), server, guard)
    eventually(lambda: not guard.approvals.pending())


def test_a_state_expires_with_its_approval(bank, monkeypatch):
    guard, seals = bank[2], Seals(bank[2].database)
    state_for(bank[0], new_order())
    [approval] = guard.approvals.pending()
    state = asyncio.run(sealed(seals, ME, approval, "refund", {}))
    assert asyncio.run(approval_in(seals, ME, state, "refund", {})) == approval.id
    monkeypatch.setattr("time.time", lambda: approval.expires_at.timestamp() + 1)
    assert asyncio.run(approval_in(seals, ME, state, "refund", {})) is None


@pytest.mark.parametrize("responses", [{}, [YES], {"other": YES}, {"approval": True}, {"approval": {}}], ids=str)
def test_a_missing_or_malformed_answer_leaves_it_pending(bank, responses):
    client, server, guard = bank
    arguments = new_order()
    ours = answer(client, arguments, state_for(client, arguments), responses=responses)["_meta"]["leastwise"]
    assert [approval.id for approval in guard.approvals.pending()] == [ours["approval_id"]]
    assert server.calls == []


def test_a_state_beside_very_deep_arguments_gets_a_refusal(bank):
    client, server, _ = bank
    nested = []
    for _ in range(600):
        nested = [nested]
    assert code_of(answer(client, {"order": nested}, state_for(client, new_order()))) == "invalid_arguments"
    assert server.calls == []


@pytest.mark.parametrize(
    ("declared", "is_asked"), [({}, True), ({"form": {}, "url": {}}, True), ({"url": {}}, False), (None, False)]
)
def test_only_a_client_that_shows_forms_is_asked(bank, declared, is_asked):
    client, server, _ = bank
    result = client.call("refund", new_order(), capabilities={} if declared is None else {"elicitation": declared})
    expected = ("input_required", None) if is_asked else ("complete", "approval_required")
    assert ((result["resultType"], code_of(result)), server.calls) == (expected, [])
