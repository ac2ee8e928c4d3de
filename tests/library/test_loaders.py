"""Only a record that was loaded in time, and is the caller's, lets a tool run."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from leastwise import PolicyError, ToolError
from tests.library.setups import OWN_ORDERS, PATIENCE, USER, as_async, as_sync, policy_for
from tests.support.spies import Spy

both_kinds = pytest.mark.parametrize("kind", [as_sync, as_async])
RULE = {"effect": "write", "args": {"order_id": {"record": "order"}}}


@pytest.fixture
def close():
    return Spy("close", {"order_id": "string"})


@pytest.fixture(params=["host", "tool"])
def loading_with(request, project, close):
    """A session whose orders come from a function: the host's loader, or a read tool that nobody holds."""

    def session(load, **stated):
        policy = policy_for("close", RULE, records={"order": OWN_ORDERS["order"] | stated})
        if request.param == "host":
            return project.guard(policy, tools=[close], records={"order": load}).session(USER)
        policy["tools"]["load"] = {"effect": "read"}
        policy["records"]["order"]["load"] = {"tool": "load", "arg": "order_id"}
        return project.guard(policy, tools=[close, load]).session(USER)

    return session


@both_kinds
def test_only_the_callers_own_record_passes_and_all_else_reads_alike(loading_with, close, call, kind):
    def load(order_id: str):
        return {"mine": {"owner": "c1"}, "theirs": {"owner": "c2"}, "absent": None, "odd": True}[order_id]

    session = loading_with(kind(load))
    refused = [call(session, "close", {"order_id": name}) for name in ("theirs", "absent", "odd", "crashes")]
    assert [result.code for result in refused] == ["not_yours"] * 3 + ["check_failed"]
    assert len({result.text for result in refused}) == 1
    assert call(session, "close", {"order_id": "mine"}).status == "ok"
    assert close.calls == [{"order_id": "mine"}]


def test_a_sync_loader_that_hangs_refuses_the_call(loading_with, close, call, release):
    def load(order_id: str):
        release.wait(PATIENCE)
        return {"owner": "c1"}

    assert call(loading_with(load, timeout="0.05s"), "close", {"order_id": "a"}).code == "check_failed"
    assert close.calls == []


async def waits():
    await asyncio.sleep(PATIENCE)


async def blocks_the_loop():
    time.sleep(0.1)  # noqa: ASYNC251


async def ignores_the_timeout():
    try:
        await asyncio.sleep(PATIENCE)
    except asyncio.CancelledError:
        return


@pytest.mark.parametrize("delay", [waits, blocks_the_loop, ignores_the_timeout])
def test_an_async_loader_that_is_late_refuses_the_call(loading_with, close, call, delay):
    async def load(order_id: str):
        await delay()
        return {"owner": "c1"}

    assert call(loading_with(load, timeout="0.05s"), "close", {"order_id": "a"}).code == "check_failed"
    assert close.calls == []


def test_the_record_tells_a_failed_check_from_a_missing_order(project, loading_with):
    def load(order_id: str):
        return {"absent": None}[order_id]

    session = loading_with(load)
    for name in ("absent", "crashes"):
        session.call("close", {"order_id": name})
    absent, crashed = project.audit()
    assert (absent["code"], crashed["code"]) == ("not_yours", "check_failed")
    assert "no such record" in absent["cause"]
    assert "KeyError" in crashed["cause"]


def test_a_record_is_loaded_afresh_for_every_call(loading_with, close):
    owners = ["c2", "c1"]

    def load(order_id: str):
        return {"owner": owners.pop()}

    session = loading_with(load)
    assert [session.call("close", {"order_id": "a"}).code for _ in range(2)] == [None, "not_yours"]
    assert len(close.calls) == 1


def test_a_loaders_tool_error_does_not_reach_the_model(loading_with, close):
    def load(order_id: str):
        raise ToolError("internal detail")

    result = loading_with(load).call("close", {"order_id": "a"})
    assert (result.status, close.calls) == ("denied", [])
    assert "internal detail" not in result.text


@pytest.mark.anyio
async def test_deciding_loads_the_record_but_runs_and_records_nothing(project, loading_with, close):
    def load(order_id: str):
        return {"owner": order_id}

    session = loading_with(load)
    decisions = [session.decide("close", {"order_id": "c1"}), await session.adecide("close", {"order_id": "c2"})]
    assert [(decision.verdict, decision.code) for decision in decisions] == [("allow", None), ("deny", "not_yours")]
    assert (close.calls, project.state.exists()) == ([], False)


def test_a_hosts_record_may_be_any_object(project, close):
    policy = policy_for("close", RULE, records=OWN_ORDERS)
    guard = project.guard(policy, tools=[close], records={"order": lambda name: SimpleNamespace(owner=name)})
    codes = [guard.session(USER).call("close", {"order_id": name}).code for name in ("c1", "c2")]
    assert (codes, close.calls) == ([None, "not_yours"], [{"order_id": "c1"}])


@pytest.mark.parametrize(
    ("records", "words"),
    [({}, "nothing loads"), ({"order": {}}, "nothing loads"), ({"order": print, "ordr": print}, "`ordr`")],
)
def test_loaders_that_do_not_match_the_policy_are_a_fault(project, close, records, words):
    with pytest.raises(PolicyError, match=words):
        project.guard(policy_for("close", RULE, records=OWN_ORDERS), tools=[close], records=records)
