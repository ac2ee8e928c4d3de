"""Progress reaches the call that it is about, and a cancellation the server that runs the call."""

import asyncio

import pytest

from leastwise.core import limits
from leastwise.core.relay import Relay
from tests.servers.setups import guard_for, session_of
from tests.servers.sites import guard_on
from tests.support.clients import ERAS
from tests.support.mocks import MockServer, text_result
from tests.support.waiting import eventually

DONE = {"result": text_result("done")}


def reporting(session):
    reports = []
    return session.relaying(Relay(progress=lambda *report: reports.append(report))), reports


@pytest.mark.anyio
async def test_over_http_each_call_gets_its_own_progress_and_only_the_cancelled_one_stops(project, remote):
    session = session_of(guard_on(project, remote))
    (first, of_first), (second, of_second) = reporting(session), reporting(session)
    doomed = asyncio.create_task(first.acall("work", {"name": "doomed", "seconds": 60}))
    kept = asyncio.create_task(second.acall("work", {"name": "kept", "seconds": 1}))
    await asyncio.to_thread(eventually, lambda: of_first and of_second)
    assert (await session.acall("echo")).status == "ok"

    doomed.cancel()

    assert (await kept).text == "done"
    assert eventually(lambda: remote.cancelled) == ["doomed"]
    assert (of_first, of_second) == ([(1, 2, "doomed began")], [(1, 2, "kept began")])


def test_over_http_a_call_that_times_out_is_cancelled(project, remote):
    session = session_of(guard_on(project, remote, {"work": {"timeout": "1s"}}))
    assert session.call("work", {"name": "slow", "seconds": 60}).code == "outcome_unknown"
    assert (eventually(lambda: remote.cancelled), remote.ran) == (["slow"], ["slow"])


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_over_pipes_a_cancelled_call_is_cancelled_upstream_and_reports_no_more(project, era):
    server = MockServer(project, "mock", ["pay", "look"], era=era)
    plain = session_of(guard_for(project, server))
    session, reports = reporting(plain)
    server.script("pay", {"progress": {"progress": 1}}, {"sleep": 0.5}, {"progress": {"progress": 2}})
    call = asyncio.create_task(session.acall("pay"))
    await asyncio.to_thread(eventually, lambda: reports)
    call.cancel()
    await asyncio.wait([call])
    await plain.acall("look")

    paying, looking = server.received("tools/call")
    assert [it["params"]["requestId"] for it in server.received("notifications/cancelled")] == [paying["id"]]
    assert reports == [(1, None, None)]
    assert ["progressToken" in it["params"].get("_meta", {}) for it in (paying, looking)] == [True, False]


def test_progress_is_masked_shortened_and_dropped_if_it_is_nonsense_or_late(project, server):
    guard = guard_for(project, server, {"pay": {"args": {"pin": {"secret": True}}}}, env={"TOKEN": "marker-token"})
    session, reports = reporting(session_of(guard))
    sent = [
        {"progress": 1, "total": "many", "message": "marker-token and marker-pin\x1b"},
        {"progress": 1},
        {"progress": "2"},
        {"progress": 10**400},
        {"progress": 2, "progressToken": 7},
        {"progress": 3, "total": 4, "message": "x" * 5000},
    ]
    server.script("pay", *({"progress": it} for it in sent), DONE, {"progress": {"progress": 4}})
    assert session.call("pay", {"pin": "marker-pin"}).text == "done"
    server.script("pay", DONE)
    session.call("pay", {"pin": "marker-pin"})
    assert reports == [(1, None, "[secret] and [secret]\\x1b"), (3, 4, "x" * 199 + "…")]


def test_a_flood_of_progress_is_thinned_and_does_not_put_off_the_timeout(project, server):
    session, reports = reporting(session_of(guard_for(project, server, {"pay": {"timeout": "1s"}})))
    steps = [step for at in range(300) for step in ({"progress": {"progress": at}}, {"sleep": 0.005})]
    server.script("pay", *steps, DONE)
    assert session.call("pay").code == "outcome_unknown"
    assert limits.PROGRESS_PER_SECOND <= len(reports) <= 3 * limits.PROGRESS_PER_SECOND
