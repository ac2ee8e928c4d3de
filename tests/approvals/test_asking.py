"""`confirm`, `wait` and `on_pending`, through both drivers."""

import asyncio
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from leastwise import ApprovalError
from tests.library.setups import as_async, as_sync
from tests.support.desk import BY_MANAGER, CLERK, MANAGER, OWN_ORDER, Desk
from tests.support.waiting import PATIENCE, eventually

CALL = {"order_id": "7", "amount": 640}


@pytest.fixture(params=["call", "acall"])
def call(request):
    if request.param == "call":
        return lambda desk, **options: desk.session.call("refund", CALL, **options)
    return lambda desk, **options: asyncio.run(desk.session.acall("refund", CALL, **options))


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def never(approval):
    pytest.fail(f"the caller was asked about {approval}")


@pytest.mark.parametrize("kind", [as_sync, as_async])
def test_a_yes_from_confirm_runs_what_it_was_shown(project, call, kind):
    desk, shown = Desk(project, ask=True), []
    result = call(desk, confirm=kind(lambda approval: shown.append(approval.arguments) or True))
    assert (result.status, shown, desk.ran) == ("ok", [CALL], [CALL])
    assert [row["by"] for row in desk.on_record("approved")] == ["c1"]


def test_a_no_from_confirm_is_final(project, call):
    desk = Desk(project, ask=True)
    assert call(desk, confirm=lambda _: False).code == "approval_denied"
    assert call(desk, confirm=never).code == "approval_denied"
    assert desk.ran == []


def test_only_an_explicit_yes_approves(project, call):
    desk = Desk(project, ask=True)
    callbacks = [lambda _, it=it: it for it in (None, 1, 0, "yes", "no", [True], {"action": "accept"})]
    for confirm in (*callbacks, lambda _: 1 / 0, lambda: True):
        result = call(desk, confirm=confirm)
        assert (result.status, desk.state(result.approval_id), desk.ran) == ("pending", "pending", [])


@pytest.mark.parametrize(("rule", "status"), [({"ask": BY_MANAGER}, "pending"), ({}, "ok")])
def test_confirm_is_not_asked_what_is_not_the_callers_to_give(project, call, rule, status):
    assert call(Desk(project, **rule), confirm=never).status == status


def test_a_sessions_confirm_serves_unless_the_call_has_its_own(project, call):
    desk = Desk(project, ask=True).acting_for(CLERK, confirm=lambda _: True)
    assert call(desk, confirm=lambda _: None).status == "pending"
    assert call(desk).status == "ok"


def test_after_the_callers_yes_the_result_names_who_is_still_needed(project, call):
    desk = Desk(project, ask=BY_MANAGER, roles={"clerk": {"tools": ["refund"], "narrow": {"refund": {"ask": True}}}})
    result = call(desk, confirm=lambda _: True)
    assert "needs approval from someone with the role manager, so" in result.text
    assert desk.ran == []
    desk.approvals.approve(result.approval_id, by=MANAGER)
    assert call(desk, confirm=never).status == "ok"


def test_a_record_that_keeps_changing_under_the_yes_never_runs_and_stops_asking(project, call):
    desk = Desk(project, ask=True, args=OWN_ORDER)

    def confirm(_):
        desk.orders["7"]["total"] += 1
        return True

    assert call(desk, confirm=confirm).status == "pending"
    assert (desk.orders["7"]["total"], desk.ran) == (643, [])


def test_a_yes_that_comes_after_expiry_runs_nothing_and_the_model_is_told(project, call, clock):
    desk = Desk(project, ask=True)
    result = call(desk, confirm=lambda _: clock.advance(hours=1) or True)
    assert (result.code, desk.state(result.approval_id), desk.ran) == ("approval_required", "expired", [])
    assert "expired" in result.text


def test_a_call_whose_yes_an_identical_call_took_says_so_and_does_not_ask_again(project, call):
    desk = Desk(project, ask=True)

    def confirm(approval):
        desk.approvals.approve(approval.id, by=CLERK)
        desk.runs(**CALL)
        return True

    result = call(desk, confirm=confirm)
    assert (result.code, desk.ran, desk.approvals.pending()) == ("approval_required", [CALL], [])
    assert "An identical call used approval" in result.text


@pytest.mark.parametrize(("answer", "code", "runs"), [("approve", None, 1), ("deny", "approval_denied", 0)])
def test_a_call_can_wait_for_the_answer(project, each_store, call, pool, answer, code, runs):
    desk = Desk(project, ask=BY_MANAGER)
    waiting = pool.submit(call, desk, wait=PATIENCE)
    [approval] = eventually(desk.approvals.pending)
    getattr(desk.another_guard().approvals, answer)(approval.id, by=MANAGER)
    assert (waiting.result().code, len(desk.ran)) == (code, runs)


def test_a_persons_time_does_not_count_against_the_tools_timeout(project, call):
    desk = Desk(project, ask=True, timeout="500ms")
    assert call(desk, confirm=lambda _: time.sleep(0.6) or True).status == "ok"


def test_a_client_that_gives_up_and_retries_joins_the_same_approval(project, call):
    desk = Desk(project, ask=BY_MANAGER)
    waits = (0.01, "10ms", timedelta(milliseconds=10), timedelta(0))
    [asked] = {call(desk, wait=wait, confirm=never).approval_id for wait in waits}
    desk.approvals.approve(asked, by=MANAGER)
    assert (call(desk).status, desk.ran) == ("ok", [CALL])


@pytest.mark.parametrize("wait", [-1, "soon", float("nan"), True])
def test_a_bad_wait_is_an_error_before_anything_runs(project, wait):
    desk = Desk(project)
    with pytest.raises(ValueError, match="not a duration"):
        desk.session.call("refund", CALL, wait=wait)
    assert desk.ran == []


def test_the_approvals_api_has_async_twins(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    approvals, yes, no = desk.approvals, desk.asks(amount=1), desk.asks(amount=2)
    assert approvals.wait(yes, 0.01).state == "pending"

    async def answer():
        waiting = asyncio.create_task(approvals.await_answer(yes, PATIENCE))
        await approvals.adeny(no, by=MANAGER)
        await approvals.aapprove(yes, by=MANAGER)
        return (await waiting).state, (await approvals.aget(no)).state

    assert asyncio.run(answer()) == ("approved", "denied")


async def cancel_once_pending(desk, **options):
    task = asyncio.create_task(desk.session.acall("refund", CALL, **options))
    [approval] = await asyncio.to_thread(eventually, desk.approvals.pending)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    return approval.id


async def hang(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize("options", [{"wait": PATIENCE}, {"confirm": hang}], ids=["wait", "confirm"])
@pytest.mark.anyio
async def test_a_late_yes_cannot_fire_a_cancelled_call(project, each_store, options):
    desk = Desk(project, ask=True)
    asked = await cancel_once_pending(desk, **options)
    await asyncio.to_thread(eventually, lambda: desk.state(asked) == "cancelled")
    with pytest.raises(ApprovalError, match="the call was cancelled"):
        desk.approvals.approve(asked, by=CLERK)
    assert (desk.approvals.pending(), desk.ran) == ([], [])
    assert desk.session.decide("refund", CALL).approval_id is None
    assert desk.asks(**CALL) == asked


def test_an_interrupt_while_asking_cancels_the_request(project):
    def interrupted(_):
        raise KeyboardInterrupt

    desk = Desk(project, ask=True)
    with pytest.raises(KeyboardInterrupt):
        desk.session.call("refund", CALL, confirm=interrupted)
    assert ([approval.state for approval in desk.approvals.recent()], desk.ran) == (["cancelled"], [])


@pytest.mark.anyio
async def test_one_waiter_that_gives_up_does_not_strand_another(project, pool):
    desk = Desk(project, ask=BY_MANAGER)
    patient = pool.submit(desk.session.call, "refund", CALL, wait=PATIENCE)
    impatient = asyncio.create_task(desk.session.acall("refund", CALL, wait=PATIENCE))
    await asyncio.to_thread(eventually, lambda: desk.approvals.pending() and len(desk.on_record("call")) == 2)
    impatient.cancel()
    [approval] = await asyncio.to_thread(eventually, lambda: desk.on_record("cancelled") and desk.approvals.pending())
    desk.approvals.approve(approval.id, by=MANAGER)
    assert ((await asyncio.wrap_future(patient)).status, desk.ran) == ("ok", [CALL])


@pytest.mark.parametrize("kind", [as_sync, as_async])
def test_on_pending_hears_of_each_new_request_once(project, call, kind):
    heard = queue.Queue()
    desk = Desk(project, ask=BY_MANAGER, on_pending=kind(lambda approval: heard.put(approval)))
    desk.session.decide("refund", {"amount": 1})
    first = call(desk).approval_id
    assert heard.get(timeout=PATIENCE) == desk.approvals.get(first)
    call(desk)
    second = desk.asks(amount=2)
    assert heard.get(timeout=PATIENCE).id == second


def test_a_listener_that_hangs_then_fails_changes_nothing(project, caplog):
    release = threading.Event()
    desk = Desk(project, ask=BY_MANAGER, on_pending=lambda _: release.wait(PATIENCE) / 0)
    desk.approved()
    desk.runs()
    assert "could not be announced" not in caplog.text
    release.set()
    eventually(lambda: "could not be announced" in caplog.text)


def test_what_a_listener_returns_approves_nothing(project):
    heard = threading.Event()
    desk = Desk(project, ask=True, on_pending=lambda _: heard.set() or True)
    asked = desk.asks()
    assert heard.wait(PATIENCE)
    assert desk.approvals.wait(asked, 0.05).state == "pending"


@pytest.mark.parametrize("wrong", [True, False, 1, "x"])
def test_a_callback_that_is_no_function_is_refused_at_once(project, call, wrong):
    desk = Desk(project)
    with pytest.raises(TypeError, match="`confirm` takes a function"):
        call(desk, confirm=wrong)
    with pytest.raises(TypeError, match="`confirm` takes a function"):
        desk.acting_for(CLERK, confirm=wrong)
    with pytest.raises(TypeError, match="`on_pending` takes a function"):
        Desk(project, on_pending=wrong)
    assert desk.ran == []


@pytest.mark.parametrize("confirm", [None, lambda _: None], ids=["alone", "with confirm"])
def test_wait_is_read_the_same_with_and_without_confirm(project, call, confirm):
    desk = Desk(project, ask=True)
    for no_wait in (None, 0, "0s", "0m", timedelta(0)):
        assert call(desk, confirm=confirm, wait=no_wait).status == "pending"
    for wrong in ("", False, -1, timedelta(seconds=-1)):
        with pytest.raises(ValueError, match="not a duration"):
            call(desk, confirm=confirm, wait=wrong)
    assert desk.ran == []
