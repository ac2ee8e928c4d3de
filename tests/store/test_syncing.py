"""A call that changes something is on the disk before it runs, and the event loop does not wait for that."""

import asyncio
import threading
from collections import Counter

import pytest

from leastwise.store import chain
from tests.store.till import TEMP, only_on_postgres, only_on_sqlite
from tests.support.desk import BY_MANAGER, Desk
from tests.support.waiting import PATIENCE

SYNCED = {"sqlite": ("PRAGMA synchronous", 2), "postgres": ("SHOW synchronous_commit", "on")}


@pytest.fixture
def watch_calls(monkeypatch):
    """Has a function called with the transaction in which each call is put on record."""

    def watch(watcher):
        def watched(transaction, tip, entry, answers):
            if answers is None:
                watcher(transaction)
            return append_after(transaction, tip, entry, answers)

        append_after = chain.append_after
        monkeypatch.setattr(chain, "append_after", watched)

    return watch


def test_a_call_that_changes_something_waits_for_the_disk_and_a_plain_read_does_not(till, each_store, watch_calls):
    query, synced = SYNCED[each_store]
    found = []
    watch_calls(lambda transaction: found.append(transaction.execute(query).fetchone() == (synced,)))
    for tool in ("look", "put", "look", "pay", "look", "tip"):
        assert till.call_both_ways(tool) == ["ok", "ok"]
    assert found == [False, False, True, True] * 3


def test_a_read_that_uses_an_approval_or_a_grant_waits_for_it_too(project, each_store, watch_calls):
    query, synced = SYNCED[each_store]
    roles = {"temp": {"tools": [], "grantable": ["refund"]}}
    desk = Desk(project, effect="read", ask={"unless": {"amount": {"max": 100}}, **BY_MANAGER}, roles=roles)
    desk.approved(amount=640)
    found = []
    watch_calls(lambda transaction: found.append(transaction.execute(query).fetchone() == (synced,)))
    desk.runs(amount=640)
    desk.runs(amount=1)
    desk.acting_for(TEMP).session.grant("refund", ttl="1h", reason="cover", uses=1)
    desk.runs(amount=1)
    assert found == [True, False, True, True]


@only_on_postgres
@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_a_servers_own_setting_can_only_make_a_commit_safer(project, request, each_store, default, used):
    project.state_url += f"?options=-csynchronous_commit%3D{default}"
    database = request.getfixturevalue("database")
    assert database.write(lambda it: it.execute("SHOW synchronous_commit").fetchone(), durable=True) == (used,)


def test_an_async_call_that_changes_something_is_written_off_the_event_loop(till, watch_calls):
    till.call("put")
    threads = []
    watch_calls(lambda _: threads.append(threading.current_thread()))
    assert asyncio.run(till.acall("put")) == "ok"
    assert [thread is threading.current_thread() for thread in threads] == [False]


@only_on_sqlite
def test_writes_that_arrive_during_a_sync_share_the_next_one(database):
    begun, released, statements = threading.Event(), threading.Event(), Counter()

    def slow(connection):
        connection.set_trace_callback(lambda statement: statements.update([statement]))
        begun.set()
        assert released.wait(PATIENCE)

    async def behind_a_slow_one():
        first = asyncio.create_task(database.awrite(slow, durable=True))
        await asyncio.to_thread(begun.wait)
        rest = asyncio.gather(*(database.awrite(lambda it: chain.append(it, "{}"), durable=True) for _ in range(50)))
        await asyncio.sleep(0)
        released.set()
        await first
        return await rest

    assert [row.seq for row in asyncio.run(behind_a_slow_one())] == list(range(1, 51))
    assert statements["COMMIT"] == 2


@only_on_postgres
def test_async_calls_commit_side_by_side_so_that_the_server_can_sync_them_together(till, watch_calls):
    side_by_side = threading.Barrier(4, timeout=PATIENCE)
    watch_calls(lambda _: side_by_side.wait())

    async def together():
        return await asyncio.gather(*(till.acall("put") for _ in range(4)))

    assert asyncio.run(together()) == ["ok"] * 4
