"""What only a store on PostgreSQL has: chains, connections, neighbours and a password."""

import logging
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from leastwise import Caller
from leastwise.store import postgres_pool
from leastwise.store.database import StoreError
from leastwise.store.postgres import CHAINS
from tests.store import by_hand
from tests.store.till import Till, only_on_postgres
from tests.support.postgres import PASSWORD
from tests.support.waiting import PATIENCE, eventually

pytestmark = [only_on_postgres, pytest.mark.usefixtures("each_store")]

OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'leastwise'"


def waiting(project):
    return by_hand.run(project, f"SELECT count(*) {OURS} AND wait_event_type = 'Lock'")[0][0]


def test_a_held_chain_does_not_make_a_gateway_wait(project, till):
    till.call("put")
    [(usual,)] = by_hand.run(project, "SELECT DISTINCT chain FROM audit")
    free = (usual + CHAINS // 2) % CHAINS
    with by_hand.connected(project) as other, other.transaction():
        other.execute("SELECT FROM chains WHERE chain <> %s FOR UPDATE", (free,))
        assert till.call_both_ways("pay") == ["ok", "ok"]
    assert by_hand.run(project, f"SELECT count(*) FROM audit WHERE chain = {free}") == [(4,)]
    assert till.admitted() == [("put", 1, "ok"), ("pay", 1, "ok"), ("pay", 1, "ok")]


def test_with_every_chain_held_calls_wait_on_a_bounded_number_of_connections(project, till):
    till.call("put")
    with ThreadPoolExecutor(20) as threads:
        with by_hand.connected(project) as other, other.transaction():
            other.execute("SELECT FROM chains FOR UPDATE")
            codes = threads.map(till.call, ["put"] * 20)
            eventually(lambda: waiting(project) >= postgres_pool.SIZE)
        assert list(codes) == ["ok"] * 20
    assert by_hand.run(project, f"SELECT count(*) {OURS}") == [(postgres_pool.SIZE,)]
    till.guard.close()
    eventually(lambda: by_hand.run(project, f"SELECT count(*) {OURS}") == [(0,)])


def test_a_gateway_that_freezes_inside_a_transaction_loses_its_locks(till, database, impatient):
    holding, thawed = threading.Event(), threading.Event()

    def freeze(transaction):
        transaction.execute("SELECT chain FROM chains FOR UPDATE").fetchone()
        holding.set()
        assert thawed.wait(PATIENCE)

    database.read(lambda _: None)
    with ThreadPoolExecutor() as threads:
        with impatient():
            frozen = threads.submit(database.write, freeze, durable=True)
            assert holding.wait(PATIENCE)
        code = till.call("put")
        thawed.set()
    assert code == "ok"
    assert isinstance(frozen.exception(), StoreError)


def test_a_transaction_that_loses_a_deadlock_is_tried_again(project, database):
    holds_the_first, attempts = threading.Event(), []

    def take_both(transaction):
        attempts.append("begun")
        transaction.execute("SET LOCAL deadlock_timeout = 1")
        transaction.execute("SELECT FROM chains WHERE chain = 0 FOR UPDATE").fetchone()
        holds_the_first.set()
        if len(attempts) == 1:
            eventually(lambda: by_hand.run(project, "SELECT pid FROM pg_locks WHERE NOT granted"))
        return transaction.execute("SELECT chain FROM chains WHERE chain = 1 FOR UPDATE").fetchone()

    database.read(lambda _: None)
    with ThreadPoolExecutor() as threads, by_hand.connected(project) as other, other.transaction():
        other.execute("SET LOCAL deadlock_timeout = '1min'; SELECT FROM chains WHERE chain = 1 FOR UPDATE")
        written = threads.submit(database.write, take_both, durable=False)
        assert holds_the_first.wait(PATIENCE)
        other.execute("SELECT FROM chains WHERE chain = 0 FOR UPDATE")
    assert (written.result(), len(attempts)) == ((1,), 2)


def test_an_applications_own_tables_of_the_same_names_are_left_alone(project, till):
    tables = ("audit", "approvals", "grants", "leastwise")
    by_hand.run(project, *(f"CREATE TABLE public.{name} AS SELECT 'theirs' AS it" for name in tables))
    till.approve("refund", 5)
    assert till.call("refund", 5) == "ok"
    assert [by_hand.run(project, f"TABLE public.{name}") for name in tables] == [[("theirs",)]] * 4


def test_a_schema_of_our_name_that_holds_something_else_is_refused(project, till, caplog):
    by_hand.run(project, "CREATE SCHEMA leastwise", "CREATE TABLE recipes (name TEXT)")
    assert (till.call("put"), till.ran) == ("check_failed", [])
    assert "some other program's database" in caplog.text


def test_a_role_that_owns_only_the_schema_is_enough(project, cluster):
    by_hand.run(project, "CREATE ROLE gate LOGIN PASSWORD 'p@ss/word'", "CREATE SCHEMA leastwise AUTHORIZATION gate")
    project.state_url = cluster.url(project.state_url.rpartition("/")[2], "gate", "p%40ss%2Fword")
    with Till.opened_in(project) as till:
        till.call("pay")
        assert till.admitted() == [("pay", 1, "ok")]


def test_a_server_that_defaults_to_another_isolation_changes_nothing(project):
    project.state_url += "?options=-cdefault_transaction_isolation%3Dserializable"
    with Till.opened_in(project) as till, ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(till.call, ["pay"] * 8, [30] * 8)) == ["ok"] * 3 + ["over_budget"] * 5


@pytest.mark.parametrize("name", ["c\0", "c\ud800"], ids=["NUL", "half a pair"])
def test_a_caller_whose_id_is_not_fit_for_a_text_column_is_still_itself(till, name):
    odd, plain = Caller(name, ["clerk"]), Caller("c", ["clerk"])
    till.approve("refund", 5, odd)
    assert [till.call("refund", 5, plain), till.call("refund", 5, odd)] == ["approval_required", "ok"]
    assert till.admitted(odd) == [("refund", 5, "ok")]


def test_text_is_never_cut_short_at_a_nul(database):
    with pytest.raises(StoreError, match="NUL"):
        database.read(lambda view: view.execute("SELECT ?", ("c1\0and more",)).fetchone())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace(PASSWORD, f"{PASSWORD}-wrong"),
        lambda url: f"{url}_missing",
        lambda url: url.replace(":5432", ":1"),
        lambda url: url.replace(f":{PASSWORD}", "") + f"_missing?password={PASSWORD}",
    ],
    ids=["wrong password", "no such database", "no server", "in the query"],
)
def test_the_password_is_in_no_reply_log_or_message(project, caplog, spoil):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "psycopg")
    project.state_url = spoil(project.state_url)
    with Till.opened_in(project) as till:
        result = till.guard.session(Caller("c1", ["clerk"])).call("put", {"amount": 1})
        with pytest.raises(StoreError) as raised:
            till.guard.approvals.pending()
    assert (result.code, till.ran) == ("check_failed", [])
    listed = project.run("audit", "list")
    told = [caplog.text, listed.stdout + listed.stderr, "".join(traceback.format_exception(raised.value))]
    assert ["cannot connect to postgresql://owner@" in text for text in told] == [True] * 3
    assert PASSWORD not in "".join([*told, repr(result)])


def test_the_password_is_not_in_the_store(project, till):
    till.call("put")
    by_hand.run(project, "DROP TABLE spend")
    assert till.call("pay") == "check_failed"
    entries = str(by_hand.run(project, "SELECT entry FROM audit"))
    assert "postgresql://owner@" in entries
    assert PASSWORD not in entries


def test_without_psycopg_the_error_names_the_extra(project):
    project.write_policy({})
    script = "import sys; sys.modules['psycopg'] = None; from leastwise.cli import main; sys.exit(main())"
    words = [sys.executable, "-c", script, "audit", "list"]
    runs = [
        subprocess.run([*words, *more], cwd=project.folder, capture_output=True) for more in ([], project.state_words)
    ]
    assert [done.returncode for done in runs] == [0, 2]
    assert b"leastwise[postgres]" in runs[1].stderr
