"""What the rest of the store may assume of a database, whichever it is."""

import asyncio
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from leastwise.store import chain
from leastwise.store.database import StoreError
from leastwise.store.history import History
from tests.support.waiting import PATIENCE, eventually


def add(name, transaction):
    transaction.execute("INSERT INTO suspensions VALUES ('caller', ?, NULL, 'me', 0)", (name,))
    return name


def names(view):
    return sorted(name for (name,) in view.execute("SELECT name FROM suspensions"))


def add_and_fail(transaction):
    add("undone", transaction)
    assert "undone" in names(transaction)
    raise KeyError("mine")


@pytest.fixture(params=["write", "awrite"])
def write(request, database):
    if request.param == "write":
        return partial(database.write, durable=True)
    return lambda change: asyncio.run(database.awrite(change, durable=True))


def test_a_write_gives_its_value_and_is_read_back(database, write):
    assert write(partial(add, "a")) == "a"
    assert database.read(names) == asyncio.run(database.aread(names)) == ["a"]


def test_a_change_that_raises_is_undone_and_keeps_its_exception(database, write):
    with pytest.raises(KeyError, match="mine"):
        write(add_and_fail)
    write(partial(add, "next"))
    assert database.read(names) == ["next"]


def test_a_statement_that_fails_undoes_those_before_it(database, write):
    with pytest.raises(StoreError) as raised:
        write(lambda transaction: [add(name, transaction) for name in ("other", "twice", "twice")])
    assert database.name in str(raised.value)
    write(partial(add, "next"))
    assert database.read(names) == ["next"]


def test_values_come_back_as_they_were_given(database):
    rows = [("tool", text, None, "", 2**62) for text in ("it's ? $1 %s \\", "é😀\n", "007")]
    insert = "INSERT INTO suspensions VALUES (?, ?, ?, ?, ?)"
    database.write(lambda transaction: [transaction.execute(insert, row) for row in rows], durable=False)
    query = "SELECT * FROM suspensions WHERE kind <> '?' AND since = ?"
    assert set(database.read(lambda view: list(view.execute(query, (2**62,))))) == set(rows)


def test_writers_that_lock_the_same_names_in_any_order_take_turns(database):
    def count_one(order, transaction):
        transaction.lock(order)
        (version,) = transaction.execute("SELECT version FROM leastwise").fetchone()
        transaction.execute("UPDATE leastwise SET version = ?", (version + 1,))

    orders = [list("abcdef"), list("fedcba")] * 50
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda order: database.write(partial(count_one, order), durable=False), orders))
    assert database.read(lambda view: view.execute("SELECT version FROM leastwise").fetchone()) == (100,)


def test_a_read_sees_one_view_and_holds_up_no_writer(database):
    def twice(view):
        before = names(view)
        database.write(partial(add, "meanwhile"), durable=False)
        return before, names(view)

    assert database.read(twice) == ([], [])
    assert database.read(names) == ["meanwhile"]


def test_a_read_waits_for_no_writer_and_sees_nothing_uncommitted(database):
    def add_and_look(transaction):
        add("mine", transaction)
        return names(transaction), database.read(names)

    assert database.write(add_and_look, durable=False) == (["mine"], [])


def test_a_snapshot_stays_as_it_was_and_holds_up_no_writer(database):
    database.write(partial(add, "a"), durable=False)
    with database.snapshot() as view:
        rows = iter(view.execute("SELECT name FROM suspensions"))
        database.write(partial(add, "b"), durable=False)
        assert (names(view), list(rows)) == (["a"], [("a",)])


def test_a_snapshot_streams(database):
    database.read(names)
    query = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i, ? FROM n"
    with database.snapshot() as view:
        tracemalloc.start()
        try:
            size = sum(len(text) for _, text in view.execute(query, ("x" * 1000,)))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert size == 20_000_000
    assert peak < size / 5


def test_a_snapshot_of_nothing_is_an_error_and_creates_nothing(database):
    for _ in range(2):
        with pytest.raises(StoreError), database.snapshot():
            pass
        assert database.is_blank()
    database.write(partial(chain.append, entry="{}"), durable=False)
    assert not database.is_blank()


def test_rows_added_from_many_threads_verify(database):
    def call_and_outcome(_):
        call = database.write(partial(chain.append, entry="{}"), durable=False)
        return call.chain == database.write(partial(chain.append, entry="{}", answers=call), durable=False).chain

    with ThreadPoolExecutor(12) as pool:
        assert all(pool.map(call_and_outcome, range(100)))
    found = History(database, Path("leastwise.yaml")).verify()
    assert (found.rows, found.problem) == (200, None)


def test_a_closed_database_refuses(database, write):
    write(partial(add, "a"))
    database.close()
    for use in (lambda: write(partial(add, "b")), lambda: database.read(names)):
        with pytest.raises(StoreError, match="closed"):
            use()


def test_one_failure_among_async_writes_takes_no_other_with_it(database):
    async def together():
        changes = [partial(add, "a"), add_and_fail, partial(add, "b")] + [partial(add, "c")] * 2
        return await asyncio.gather(*(database.awrite(it, durable=True) for it in changes), return_exceptions=True)

    kinds = sorted(it if isinstance(it, str) else type(it).__name__ for it in asyncio.run(together()))
    assert (kinds, database.read(names)) == (["KeyError", "StoreError", "a", "b", "c"], ["a", "b", "c"])


def test_async_writes_that_are_cancelled_while_they_queue_are_still_made(database):
    released = threading.Event()

    def held_up(name, transaction):
        assert released.wait(PATIENCE)
        add(name, transaction)

    async def cancel_all():
        tasks = [asyncio.create_task(database.awrite(partial(held_up, str(n)), durable=True)) for n in range(20)]
        await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        released.set()

    asyncio.run(cancel_all())
    eventually(lambda: len(database.read(names)) == 20)
