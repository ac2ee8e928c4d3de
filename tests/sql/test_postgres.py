"""What is particular to running a tool on PostgreSQL."""

import asyncio
import logging
import os
import threading
import time

import pytest

from leastwise import Caller, PolicyError
from tests.sql.shops import LOGIN, LOGIN_PASSWORD, USER, reads, writes
from tests.support.waiting import eventually

ROW_SECURITY = """ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON orders USING (user_id = nullif(current_setting('leastwise.caller', true), '')::integer)"""

VALUES = {
    "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "9007199254740993": "9007199254740993",
    "-9007199254740991": -9007199254740991,
    "12345678901234567890.10": "12345678901234567890.10",
    "0.1::float8": 0.1,
    "'NaN'::float8": "NaN",
    "'-Infinity'::float4": "-Infinity",
    "'2027-01-02 03:04:05.000006+02'::timestamptz": "2027-01-02T01:04:05.000006+00:00",
    "'2027-01-02 03:04'::timestamp": "2027-01-02T03:04:00",
    "'infinity'::timestamptz": "infinity",
    "'2027-01-02'::date": "2027-01-02",
    "'03:04+05:30'::timetz": "03:04:00+05:30",
    "'1 month 2 hours'::interval": "P1MT2H",
    "'\\x00ff'::bytea": "AP8=",
    "NULL::text": None,
    "true": True,
    "'10.0.0.0/8'::cidr": "10.0.0.0/8",
    "int4range(1, 3)": "[1,3)",
    "ARRAY[1, NULL, 9007199254740993]": [1, None, "9007199254740993"],
    "ARRAY[['a,b'], ['NULL']]": [["a,b"], ["NULL"]],
    "ARRAY[1.10]": ["1.10"],
    """'{"id": 9007199254740993, "a": 1.5, "b": 0.12345678901234567890}'::jsonb""": {
        "id": "9007199254740993",
        "a": 1.5,
        "b": "0.12345678901234567890",
    },
}


def test_values_are_exact_whatever_the_servers_own_styles(postgres):
    for setting in ("DateStyle = German", "bytea_output = escape", "extra_float_digits = -15", "TimeZone = UTC"):
        postgres.execute(f"ALTER DATABASE {postgres.name} SET {setting}")
    sql = "SELECT " + ", ".join(f"{value} AS c{at}" for at, value in enumerate(VALUES))
    [row] = postgres.session(reads(sql)).call("run").data
    assert dict(zip(VALUES, row.values(), strict=True)) == VALUES


def test_a_parameter_goes_wherever_a_literal_would(postgres):
    args = {
        "day": {"type": "string"},
        "days": {"type": "integer"},
        "price": {"type": "number"},
        "tags": {"each": {"type": "string"}},
        "about": {"fields": {"size": {"type": "integer"}}},
    }
    sql = """SELECT :day::date - :days AS day, left('abcd', :days) AS start, :price + 0.2 AS price,
        (ARRAY['a', 'b'])[1:1] && :tags AS shares, :about::jsonb ? 'size' AS has,
        $x$:day;$x$ AS quoted, E'\\':day' AS escaped,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY id) AS median FROM profiles"""
    sent = {"day": "2027-01-03", "days": 2, "price": 0.1, "tags": ["a"], "about": {"size": 1}}
    session = postgres.session(reads(sql, args))
    assert session.call("run", sent).data == [
        {
            "day": "2027-01-01",
            "start": "ab",
            "price": "0.3",
            "shares": True,
            "has": True,
            "quoted": ":day;",
            "escaped": "':day",
            "median": 1.5,
        }
    ]
    assert session.call("run", sent | {"day": "soon"}).text.startswith("The database could not use one of the values")


def test_a_read_runs_in_a_read_only_transaction_that_leaves_nothing_behind(postgres):
    postgres.settings = {"pool": {"max": 1}}
    postgres.execute("""CREATE FUNCTION clear() RETURNS integer SECURITY DEFINER LANGUAGE sql
        AS 'DELETE FROM public.secrets RETURNING id'""")
    session = postgres.session(
        clear=reads("SELECT clear()"),
        spoil=reads("SELECT set_config('work_mem', '77MB', false)"),
        look=reads("SELECT current_setting('work_mem') AS it"),
    )
    assert (session.call("clear").code, postgres.rows("SELECT id FROM secrets")) == ("tool_failed", [(1,)])
    assert session.call("spoil").status == "ok"
    assert session.call("look").data == [{"it": "4MB"}]


@pytest.mark.parametrize(
    "sql", ["WITH gone AS (DELETE FROM orders RETURNING 1) SELECT count(*) FROM gone", "SELECT clear()", "CALL wipe()"]
)
def test_rows_changed_out_of_the_statements_sight_count(postgres, sql):
    postgres.execute("""CREATE FUNCTION clear() RETURNS void LANGUAGE plpgsql AS 'BEGIN DELETE FROM orders; END';
        CREATE PROCEDURE wipe() LANGUAGE sql AS 'DELETE FROM orders'; REVOKE ALL ON ROUTINE clear, wipe FROM PUBLIC""")
    assert "more than the limit" in postgres.session(writes(sql, most=10)).call("run").text
    assert postgres.rows("SELECT count(*) FROM orders") == [(500,)]


def test_a_write_is_refused_where_changes_cannot_be_counted(postgres):
    postgres.execute(f"ALTER DATABASE {postgres.name} SET track_counts = off")
    assert postgres.session(writes("DELETE FROM secrets")).call("run").code == "tool_failed"
    assert postgres.rows("SELECT id FROM secrets") == [(1,)]


def test_each_caller_sees_their_own_rows_through_a_shared_pool(postgres):
    postgres.execute(ROW_SECURITY)
    postgres.settings = {"pool": {"max": 2}}
    sql = """SELECT DISTINCT user_id, current_setting('leastwise.tenant') AS tenant,
        current_setting('leastwise.role') AS role FROM orders"""
    guard = postgres.guard({"run": reads(sql)})
    callers = [Caller(1 + n % 2, ["user"], tenant=["acme", None][n % 2]) for n in range(200)]

    async def together():
        return await asyncio.gather(*(guard.session(caller).acall("run") for caller in callers))

    wanted = [[{"user_id": int(it.id), "tenant": it.tenant or "", "role": "user"}] for it in callers]
    assert [result.data for result in asyncio.run(together())] == wanted
    assert postgres.rows(f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{LOGIN}'") == [(2,)]
    assert guard.session(Caller("1\0x", ["user"])).call("run").code == "tool_failed"


def test_a_dba_sees_the_tool_and_a_cancelled_statement_stops(postgres):
    postgres.settings = {"pool": {"max": 1}}
    session = postgres.session(nap=reads("SELECT pg_sleep(60)"), quick=reads("SELECT 1 AS one"))

    async def cancel():
        call = asyncio.create_task(session.acall("nap"))
        seen = await asyncio.to_thread(eventually, lambda: [it for it in postgres.running() if "pg_sleep" in it[1]])
        call.cancel()
        await asyncio.wait([call])
        return seen

    [(application, query)] = asyncio.run(cancel())
    assert (application, query.startswith("/* leastwise: nap */")) == ("leastwise: nap", True)
    eventually(lambda: not postgres.running())
    assert session.call("quick").data == [{"one": 1}]


def test_closing_the_guard_stops_its_statements_and_connections(postgres):
    guard = postgres.guard({"nap": reads("SELECT pg_sleep(60)"), "quick": reads("SELECT 1")})
    guard.background.submit(guard.session(USER).acall("nap"))
    eventually(postgres.running)
    assert guard.session(USER).call("quick").status == "ok"
    guard.close()
    eventually(lambda: not postgres.rows(f"SELECT 1 FROM pg_stat_activity WHERE usename = '{LOGIN}'"))


def test_a_call_that_finds_no_free_connection_is_known_not_to_have_run(postgres):
    postgres.settings = {"pool": {"max": 1}}
    guard = postgres.guard(
        {"nap": reads("SELECT pg_sleep(60)"), "clear": writes("DELETE FROM secrets", timeout="100ms")}
    )
    guard.background.submit(guard.session(USER).acall("nap"))
    eventually(postgres.running)
    assert "did not run" in guard.session(USER).call("clear").text
    assert postgres.rows("SELECT id FROM secrets") == [(1,)]


def test_a_database_that_is_down_says_so_spends_nothing_and_recovers(own_postgres, caplog):
    shop = own_postgres
    shop.write_policy({"run": writes("DELETE FROM secrets", budget={"calls": 2, "per": "1h"})})
    shop.set_up()
    shop.cluster.stop()
    with caplog.at_level(logging.DEBUG):
        session = shop.project.guard().session(USER)
        for _ in range(2):
            refused = session.call("run")
            assert (refused.code, session.tools()) == ("tool_failed", [])
            assert "database is not available" in refused.text
            shop.cluster.start()
            assert session.call("run").status == "ok"
            shop.cluster.stop(abruptly=True)
            eventually(lambda: not session.tools())
    shop.cluster.start()
    assert "cannot connect to postgresql://agent@" in caplog.text
    assert LOGIN_PASSWORD not in caplog.text + str(shop.project.audit())


def test_a_server_that_goes_silent_does_not_hold_a_call(own_postgres):
    session = own_postgres.session(reads("SELECT 1", timeout="100ms"))
    assert session.call("run").status == "ok"
    with own_postgres.cluster.frozen():
        assert session.call("run").code == "outcome_unknown"
    assert session.call("run").status == "ok"


def test_a_connection_that_is_killed_mid_write_changes_nothing(postgres):
    guard = postgres.guard({"run": writes("DELETE FROM secrets WHERE pg_sleep(60)::text = ''")})
    call = guard.background.submit(guard.session(USER).acall("run"))
    eventually(lambda: [it for it in postgres.running() if "pg_sleep" in it[1]])
    postgres.rows(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{LOGIN}'")
    assert call.result().text.endswith("Nothing was changed.")
    assert postgres.rows("SELECT id FROM secrets") == [(1,)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_connections_of_its_own(postgres):
    session = postgres.session(reads("SELECT pg_backend_pid() AS pid"))
    ours = session.call("run").data
    if not (child := os.fork()):
        os._exit(session.call("run").data in (None, ours))
    assert os.waitpid(child, 0)[1] == 0
    assert session.call("run").data == ours


@pytest.mark.parametrize(
    ("change", "named", "fix"),
    [
        ("ALTER ROLE agent SUPERUSER", "SUPERUSER", "ALTER ROLE agent NOSUPERUSER;"),
        ("ALTER ROLE agent BYPASSRLS", "BYPASSRLS", "ALTER ROLE agent NOBYPASSRLS;"),
        ("ALTER TABLE secrets OWNER TO agent", "owns table public.secrets", "REASSIGN OWNED"),
        ("GRANT SELECT ON secrets TO agent", "SELECT ON public.secrets", "REVOKE SELECT ON public.secrets FROM agent;"),
    ],
)
def test_a_login_with_too_much_is_refused_at_the_start(postgres, change, named, fix):
    postgres.write_policy({"run": reads("SELECT id FROM profiles")})
    postgres.set_up()
    postgres.execute(change)
    with pytest.raises(PolicyError) as caught:
        postgres.project.guard()
    [fault] = caught.value.faults
    assert named in fault.message
    assert fix in fault.hint
    assert "leastwise db plan --admin URL" in fault.hint


def test_the_read_back_repeats_with_no_call_to_prompt_it(postgres, caplog):
    postgres.settings = {"recheck": "300ms"}
    session = postgres.session(writes("DELETE FROM secrets"))
    assert len(session.tools()) == 1
    postgres.execute("GRANT SELECT ON users TO agent")
    eventually(lambda: "SELECT ON public.users" in caplog.text)
    assert (session.call("run").code, session.tools()) == ("check_failed", [])
    assert postgres.rows("SELECT id FROM secrets") == [(1,)]
    postgres.execute("REVOKE SELECT ON users FROM agent")
    eventually(session.tools)
    assert session.call("run").data == {"changed": 1}


def test_a_read_back_that_fails_withholds_the_tools_though_the_pool_still_works(postgres):
    postgres.settings = {"recheck": "300ms"}
    session = postgres.session(reads("SELECT 1"))
    assert session.call("run").status == "ok"
    postgres.execute("ALTER ROLE agent NOLOGIN")
    time.sleep(0.3)
    assert session.call("run").code == "tool_failed"


def test_a_loader_is_withheld_too(postgres):
    postgres.settings = {"recheck": "100ms"}
    tools = {"load": reads("SELECT id FROM users WHERE id = :id", {"id": {"type": "integer"}})}
    tools["run"] = {
        "command": ["echo", "{user}"],
        "sandbox": "none",
        "effect": "read",
        "args": {"user": {"type": "integer", "record": "user"}},
    }
    records = {"user": {"load": {"tool": "load", "arg": "id"}, "belongs": {"id": "caller.id"}}}
    session = postgres.guard(tools, records=records).session(USER)
    assert session.call("run", {"user": 1}).status == "ok"
    postgres.execute("GRANT SELECT ON secrets TO agent")
    time.sleep(0.1)
    assert session.call("run", {"user": 1}).code == "check_failed"


def test_a_reload_that_takes_a_tool_away_holds_though_the_login_is_then_too_wide(postgres):
    kept = {"kept": reads("SELECT id FROM profiles")}
    guard = postgres.guard(kept | {"gone": reads("SELECT value FROM secrets")})
    postgres.write_policy(kept)
    guard.reload()
    assert [guard.session(USER).call(name).code for name in ("gone", "kept")] == ["unknown_tool", "check_failed"]
    postgres.set_up()
    guard.reload()
    assert guard.session(USER).call("kept").status == "ok"


def test_a_truncate_cannot_slip_past_the_count(postgres):
    postgres.execute("CREATE FUNCTION wipe() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'TRUNCATE public.orders'")
    assert postgres.session(writes("SELECT wipe()")).call("run").code == "tool_failed"
    assert postgres.rows("SELECT count(*) FROM orders") == [(500,)]


def test_a_read_back_that_hangs_gives_way_to_another(postgres, monkeypatch):
    postgres.write_policy({"run": reads("SELECT 1")})
    postgres.set_up()
    release = threading.Event()
    postgres.project.closing.callback(release.set)

    def hang(*_, **__):
        release.wait()
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr("leastwise.tools.sql.source._REVIEW_SECONDS", 0.05)
        patch.setattr("leastwise.tools.sql.postgres.engine.review_login", hang)
        session = postgres.project.guard().session(USER)
        assert session.call("run").code == "tool_failed"
    monkeypatch.setattr("leastwise.tools.sql.source._REVIEW_SECONDS", 1)
    eventually(lambda: session.call("run").status == "ok")
