"""A store that is locked, full or down refuses the call, and works again without a restart."""

import asyncio
import threading
from contextlib import contextmanager

import pytest

from tests.store import by_hand, processes
from tests.store.processes import others
from tests.store.till import only_on_postgres, only_on_sqlite
from tests.support.desk import BY_MANAGER, Desk

REFUSED = ["check_failed"] * 2


def refuses_and_recovers(till, tool, fault):
    assert till.call(tool, 1) == "ok"
    with fault:
        assert till.call_both_ways(tool, 98) == REFUSED
    assert till.call_both_ways(tool, 2) == ["ok", "ok"]
    assert till.ran == [(tool, 1), (tool, 2), (tool, 2)]
    assert [(name, amount) for name, amount, _ in till.admitted()] == till.ran


@contextmanager
def both(first, second):
    with first, second:
        yield


@pytest.mark.parametrize("tool", ["look", "pay"])
def test_a_locked_store_refuses_until_it_is_released(project, till, impatient, caplog, tool):
    refuses_and_recovers(till, tool, both(by_hand.locked(project), impatient()))
    assert "lock" in caplog.text


def test_a_call_waits_for_a_brief_lock_and_the_event_loop_does_not(project, till):
    async def call_while_locked():
        with by_hand.locked(project):
            calls = asyncio.gather(till.acall("look"), till.acall("pay"))
            await asyncio.sleep(0.05)
            assert till.ran == [("put", 1)]
        return await calls

    till.call("put")
    assert asyncio.run(call_while_locked()) == ["ok", "ok"]


@only_on_sqlite
@pytest.mark.parametrize("tool", ["look", "pay"])
def test_a_file_that_cannot_grow_refuses_until_it_can(till, tool):
    with others(till, 1) as [other]:
        assert other.do(processes.call, tool, 1) == "ok"
        assert other.do(processes.call_with_a_full_disk, tool) == (REFUSED, [])
        assert other.do(processes.call, tool, 99) == "ok"
    assert till.admitted() == [(tool, 1, "ok"), (tool, 99, "ok")]


@only_on_sqlite
def test_a_process_that_is_out_of_threads_refuses_until_it_has_one(till, monkeypatch):
    def fail(_):
        raise RuntimeError("can't start new thread")

    till.call("look")
    till.call("look")
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", fail)
        assert asyncio.run(till.acall("put", 2)) == "check_failed"
    assert asyncio.run(asyncio.wait_for(till.acall("put", 3), 30)) == "ok"
    assert [amount for _, amount, _ in till.admitted()] == [amount for _, amount in till.ran] == [1, 1, 3]


@only_on_postgres
@pytest.mark.parametrize("tool", ["look", "pay"])
def test_a_server_that_is_full_refuses_until_it_has_room(project, till, tool):
    @contextmanager
    def full():
        by_hand.run(
            project,
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'",
            "CREATE TRIGGER no_room BEFORE INSERT ON audit EXECUTE FUNCTION no_room()",
        )
        yield
        by_hand.run(project, "DROP TRIGGER no_room ON audit")

    refuses_and_recovers(till, tool, full())


@contextmanager
def down(cluster, **how):
    cluster.stop(**how)
    try:
        yield
    finally:
        cluster.start()


@only_on_postgres
@pytest.mark.parametrize("tool", ["look", "pay"])
def test_a_server_that_is_down_refuses_until_it_is_back(till, cluster, tool):
    refuses_and_recovers(till, tool, down(cluster))


@only_on_postgres
def test_a_server_that_has_gone_silent_refuses_both_on_an_open_connection_and_on_a_new_one(
    till, cluster, impatient, caplog
):
    till.call("pay")
    with cluster.frozen(), impatient():
        assert till.call("pay", 98) == "check_failed"
    assert "cannot connect" in caplog.text
    assert (till.call("pay", 99), till.ran) == ("ok", [("pay", 1), ("pay", 99)])


@only_on_postgres
def test_a_crash_of_the_server_between_calls_refuses_none_and_loses_no_spend(till, cluster):
    async def together():
        return await asyncio.gather(*(till.acall("pay", 5) for _ in range(8)))

    assert asyncio.run(together()) == ["ok"] * 8
    with down(cluster, abruptly=True):
        pass
    assert asyncio.run(together()) == ["ok"] * 8
    assert till.call("pay", 21) == "over_budget"
    assert len(till.admitted()) == len(till.ran) == 16


@only_on_postgres
def test_a_crash_of_the_server_does_not_give_back_what_a_read_used(project, each_store, cluster):
    desk = Desk(project, effect="read", ask=BY_MANAGER, budget={"calls": 2, "per": "1h"})
    given = desk.approved()
    desk.runs()
    with down(cluster, abruptly=True):
        pass
    assert desk.approved() != given
    desk.runs()
    desk.refuses("over_budget")


@only_on_postgres
def test_a_commit_that_is_in_doubt_is_not_repeated_and_its_tool_does_not_run(project, till):
    till.call("look")
    by_hand.run(
        project,
        "CREATE SEQUENCE commits",
        """CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('commits') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(30); END IF;
            RETURN NULL;
        END $$""",
        "CREATE CONSTRAINT TRIGGER hang_up AFTER INSERT ON spend INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION hang_up()",
    )
    assert (till.call("pay"), till.ran) == ("check_failed", [("look", 1)])
    assert till.call("pay") == "ok"
