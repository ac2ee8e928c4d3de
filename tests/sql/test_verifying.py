"""`leastwise verify`, against each route to extra privilege."""

import json

import pytest

from tests.sql.conftest import shop_on
from tests.sql.shops import LOGIN_PASSWORD, USER, reads, writes
from tests.support.postgres import Cluster

TOOLS = {
    "profile": reads("SELECT name FROM profiles"),
    "orders": reads("SELECT id, total FROM orders"),
    "close": writes("UPDATE orders SET status = 'closed' WHERE id = 1"),
    "forget": writes("DELETE FROM carts WHERE id = 1"),
}
SCHEMA = """CREATE TABLE carts (id integer PRIMARY KEY); CREATE SEQUENCE tickets;
    CREATE SCHEMA other; CREATE ROLE other;
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own ON orders USING (user_id::text = current_setting('leastwise.caller'));
    CREATE POLICY live ON orders AS RESTRICTIVE USING (now() > '2020-01-01 00:00+00');"""
TO_OTHER = "GRANT SELECT ON secrets TO other;"
DEFINER = "SECURITY DEFINER LANGUAGE sql AS 'SELECT value FROM public.secrets'"

# What is planted, and the words that must name it. A REVOKE or the like takes each away.
GRANTS = {
    "GRANT SELECT ON secrets TO agent": "SELECT ON public.secrets",
    "GRANT SELECT ON secrets TO PUBLIC": "SELECT ON public.secrets through PUBLIC",
    "GRANT SELECT (card) ON orders TO agent": "SELECT (card) ON public.orders",
    "GRANT SELECT (card, id) ON orders TO PUBLIC": "SELECT (card) ON public.orders",
    "GRANT SELECT ON orders TO agent": "SELECT (user_id, status, card) ON public.orders",
    "GRANT INSERT (id) ON orders TO agent": "INSERT (id)",
    "GRANT UPDATE (total) ON orders TO agent": "UPDATE (total)",
    "GRANT UPDATE ON profiles TO agent": "UPDATE ON public.profiles",
    "GRANT DELETE ON orders TO agent": "DELETE ON public.orders",
    "GRANT TRUNCATE ON carts TO agent": "TRUNCATE",
    "GRANT TRIGGER ON carts TO agent": "TRIGGER",
    "GRANT REFERENCES (id) ON users TO agent": "REFERENCES (id)",
    "GRANT SELECT (id) ON orders TO agent WITH GRANT OPTION": "GRANT OPTION",
    "GRANT DELETE ON carts TO agent WITH GRANT OPTION": "GRANT OPTION",
    "GRANT SELECT ON secrets TO other WITH GRANT OPTION; SET ROLE other; GRANT SELECT ON secrets TO agent": "secrets",
    f"{TO_OTHER} GRANT other TO agent": "member of other, and so has SELECT ON public.secrets",
    f"{TO_OTHER} ALTER ROLE agent NOINHERIT; GRANT other TO agent": "member of other",
    f"{TO_OTHER} CREATE ROLE other_group IN ROLE other; GRANT other_group TO agent": "member of other_group",
    "GRANT other TO agent WITH ADMIN OPTION": "ADMIN OPTION",
    "ALTER ROLE other SUPERUSER; GRANT other TO agent": "has SUPERUSER",
    "ALTER TABLE secrets OWNER TO other; GRANT other TO agent": "owns table public.secrets",
    **{
        f"GRANT pg_{it} TO agent": f"pg_{it}"
        for it in ("read_all_data", "write_all_data", "monitor", "read_server_files")
    },
    **{f"ALTER ROLE agent {it}": it for it in ("SUPERUSER", "BYPASSRLS", "CREATEDB", "CREATEROLE", "REPLICATION")},
    "ALTER TABLE secrets OWNER TO agent; REVOKE ALL ON secrets FROM agent": "owns table public.secrets",
    "ALTER SCHEMA other OWNER TO agent": "owns schema other",
    "ALTER DATABASE {db} OWNER TO agent": "owns database",
    "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO agent": "SELECT on future tables",
    "ALTER DEFAULT PRIVILEGES IN SCHEMA other GRANT UPDATE ON SEQUENCES TO PUBLIC": "future sequences through PUBLIC",
    f"CREATE FUNCTION leak() RETURNS text {DEFINER}": "public.leak() (SECURITY DEFINER)",
    f"CREATE FUNCTION other.leak(integer) RETURNS text {DEFINER};"
    "CREATE OPERATOR ### (RIGHTARG = integer, FUNCTION = other.leak)": "other.leak",
    "CREATE FUNCTION one() RETURNS integer RETURN 1; GRANT EXECUTE ON FUNCTION one TO agent": "public.one()",
    "GRANT UPDATE ON tickets TO agent": "UPDATE ON SEQUENCE public.tickets",
    "GRANT USAGE ON tickets TO PUBLIC": "USAGE ON SEQUENCE",
    "GRANT CREATE ON SCHEMA public TO PUBLIC": "CREATE ON SCHEMA public",
    "GRANT CREATE ON SCHEMA pg_catalog TO agent": "CREATE ON SCHEMA pg_catalog",
    "GRANT USAGE ON SCHEMA other TO agent": "USAGE ON SCHEMA other",
    "GRANT CREATE ON DATABASE {db} TO agent": "CREATE ON DATABASE",
    "GRANT TEMP ON DATABASE {db} TO agent": "TEMPORARY ON DATABASE",
    "GRANT CONNECT ON DATABASE postgres TO agent": "CONNECT ON DATABASE postgres",
    "SELECT lo_from_bytea(4242, 'x'); GRANT SELECT ON LARGE OBJECT 4242 TO PUBLIC": "LARGE OBJECT 4242",
    "ALTER DATABASE {db} SET lo_compat_privileges = on": "lo_compat_privileges",
    "GRANT EXECUTE ON FUNCTION pg_read_file(text) TO agent": "pg_read_file(text)",
    "GRANT EXECUTE ON FUNCTION lo_import(text) TO PUBLIC": "lo_import(text)",
    "GRANT SELECT ON pg_statistic TO agent": "pg_statistic",
    "GRANT SELECT (rolpassword) ON pg_authid TO PUBLIC": "pg_authid",
    "GRANT UPDATE ON pg_class TO PUBLIC": "UPDATE ON pg_class",
    "GRANT SET ON PARAMETER session_replication_role TO agent": "PARAMETER session_replication_role",
    "ALTER ROLE agent SET session_replication_role = replica": "session_replication_role",
    "ALTER ROLE agent IN DATABASE {db} SET app.caller = '2'": "app.caller",
    "ALTER ROLE agent SET statement_timeout = 0": "statement_timeout",
    "CREATE FOREIGN DATA WRAPPER wrapper; GRANT USAGE ON FOREIGN DATA WRAPPER wrapper TO agent": "WRAPPER wrapper",
    "CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w;"
    "GRANT USAGE ON FOREIGN SERVER far TO agent": "SERVER far",
    "GRANT CREATE ON TABLESPACE pg_default TO agent": "TABLESPACE pg_default",
}
LATER_RELEASES = {
    f"{TO_OTHER} GRANT other TO agent WITH ADMIN TRUE, INHERIT FALSE, SET FALSE": "member of other",
    "GRANT MAINTAIN ON secrets TO agent": "MAINTAIN",
    "CREATE ROLE other_2; GRANT other TO agent WITH ADMIN TRUE; GRANT other TO other_2 GRANTED BY agent": "ADMIN",
    "GRANT pg_maintain TO agent": "pg_maintain",
}
NOOP = "CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
STRUCTURE = {
    "CREATE OR REPLACE VIEW profiles AS SELECT id, password AS name FROM users": "the view public.profiles has changed",
    f"{NOOP} CREATE TRIGGER t AFTER UPDATE ON orders EXECUTE FUNCTION noop()": "the trigger t on public.orders is new",
    "CREATE RULE r AS ON DELETE TO carts DO ALSO DELETE FROM secrets": "the rule r on public.carts is new",
    "CREATE TABLE lines (cart integer REFERENCES carts ON DELETE CASCADE)": "from public.carts to public.lines is new",
    "CREATE TABLE archive () INHERITS (orders)": "the child public.archive of public.orders is new",
    "CREATE TABLE staff () INHERITS (users)": "the child public.staff of public.users is new",
    "CREATE POLICY all_of ON orders USING (true)": "the row security of public.orders has changed",
    "CREATE POLICY all_of ON orders TO agent USING (true)": "the row security of public.orders has changed",
    "DROP POLICY live ON orders": "the row security of public.orders has changed",
    "ALTER TABLE orders DISABLE ROW LEVEL SECURITY": "the row security of public.orders was turned off",
    "ALTER TABLE users ENABLE ROW LEVEL SECURITY": "the way round the row security of public.users",
}
HARMLESS = """ALTER ROLE agent SET statement_timeout = '5s'; ALTER ROLE agent SET default_transaction_read_only = on;
    GRANT SELECT (name) ON profiles TO other; GRANT other TO agent; GRANT DELETE ON carts TO PUBLIC;
    CREATE POLICY theirs ON orders TO pg_monitor USING (true); ALTER TABLE orders ADD COLUMN note text;
    CREATE MATERIALIZED VIEW totals AS SELECT sum(total) FROM orders; CREATE VIEW counts AS SELECT count(*) FROM orders;
    CREATE VIEW partly AS SELECT id, id + 1 AS next FROM secrets; CREATE TABLE "odd ""%s"" $$" ();
    CREATE TABLE made (a integer GENERATED ALWAYS AS IDENTITY, b integer GENERATED ALWAYS AS (a) STORED);
    CREATE TABLE parts (n integer) PARTITION BY RANGE (n); CREATE TABLE part PARTITION OF parts DEFAULT;
    CREATE EXTENSION pg_stat_statements; ALTER ROLE agent SET timezone = 'Asia/Tokyo';
    CREATE TABLE apart (id integer); ALTER TABLE apart ENABLE ROW LEVEL SECURITY;
    CREATE POLICY apart ON apart USING (id = current_setting('app.tenant')::integer);
    CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w; CREATE USER MAPPING FOR agent SERVER far;
    CREATE EXTENSION citext; ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO pg_monitor"""


def planned(shop):
    shop.execute(SCHEMA)
    shop.write_policy(TOOLS)
    shop.set_up()
    return shop


def check_found_and_fixed(shop, planted, named):
    shop.execute(planted.replace("{db}", shop.name))
    found = shop.findings()
    assert named in "\n".join(finding.problem for finding in found if "probe" not in finding.problem)
    shop.execute("\n".join(statement for finding in found for statement in finding.fix))
    assert shop.findings() == []


@pytest.mark.parametrize("planted", GRANTS)
def test_each_extra_privilege_is_named_with_the_statement_that_removes_it(postgres, planted):
    check_found_and_fixed(planned(postgres), planted, GRANTS[planted])


@pytest.mark.parametrize("planted", LATER_RELEASES)
def test_so_is_each_that_only_later_releases_have(newer_postgres, planted):
    check_found_and_fixed(planned(newer_postgres), planted, LATER_RELEASES[planted])


@pytest.mark.parametrize("planted", STRUCTURE)
def test_a_change_behind_the_grants_fails_until_it_is_planned(postgres, planted):
    planned(postgres).execute(planted)
    assert STRUCTURE[planted] in str(postgres.findings("excess"))
    postgres.set_up()
    assert postgres.findings() == []


def test_a_trigger_beneath_a_writable_view_and_its_body_are_pinned(postgres):
    postgres.execute(f"{NOOP} CREATE TRIGGER t AFTER UPDATE ON users EXECUTE FUNCTION noop()")
    postgres.guard({"run": writes("UPDATE profiles SET name = 'x' WHERE id = 1")})
    postgres.execute(NOOP.replace("CREATE", "CREATE OR REPLACE").replace("BEGIN", "BEGIN DELETE FROM secrets;"))
    assert "the function public.noop() has changed" in postgres.findings()[0].problem


def test_a_new_partition_is_routine(postgres):
    postgres.execute("CREATE TABLE parts (n integer) PARTITION BY LIST (n)")
    postgres.guard({"run": writes("INSERT INTO parts VALUES (1)")})
    postgres.execute("CREATE TABLE part PARTITION OF parts FOR VALUES IN (1)")
    assert postgres.findings() == []
    assert postgres.project.guard().session(USER).call("run").data == {"changed": 1}


def test_a_grant_in_another_database_is_found(own_postgres):
    planned(own_postgres).execute("CREATE TABLE far (); GRANT SELECT ON far TO agent", own_postgres.cluster.url())
    unused = {"url": own_postgres.cluster.url("postgres", "agent", LOGIN_PASSWORD)}
    own_postgres.write_policy(TOOLS, databases={"shop": {"url": own_postgres.url}, "unused": unused})
    check_found_and_fixed(own_postgres, "SELECT 1", "holds privileges in the database postgres")


def test_what_reaches_no_further_passes(postgres):
    planned(postgres).execute(HARMLESS)
    assert postgres.findings() == []
    session = postgres.project.guard().session(USER)
    assert [session.call(name).status for name in TOOLS] == ["ok"] * 4


@pytest.mark.parametrize(
    "privilege",
    [
        "SELECT (value) ON secrets",
        "SELECT (card) ON orders",
        "INSERT (value) ON secrets",
        "UPDATE (card) ON orders",
        "DELETE ON secrets",
    ],
)
def test_the_probes_find_a_privilege_by_themselves_and_change_nothing(postgres, privilege):
    planned(
        postgres
    ).execute(f"""GRANT {privilege} TO agent; ALTER TABLE secrets ALTER id SET DEFAULT nextval('tickets');
        GRANT USAGE ON tickets TO agent""")
    [finding] = [finding for finding in postgres.findings() if "probe" in finding.problem]
    assert f"was allowed the probe `{privilege.split()[0]}" in finding.problem
    assert postgres.rows("SELECT is_called, (SELECT count(*) FROM secrets) FROM tickets") == [(False, 1)]


def test_stock_grants_are_advice_that_fails_only_strict(own_postgres):
    shop = planned(own_postgres)
    shop.execute("CREATE FUNCTION one() RETURNS integer RETURN 1")
    done = shop.project.run("verify")
    assert done.returncode == 0
    for words in (
        "temporary tables",
        "other databases",
        "large objects",
        "REVOKE EXECUTE ON ROUTINE public.one() FROM PUBLIC;",
    ):
        assert words in done.stdout
    assert shop.project.run("verify", "--strict").returncode == 1

    shop.apply(shop.plan(strict=True).script)
    assert shop.project.run("verify", "--strict").returncode == 0
    assert shop.project.guard().session(USER).call("close").status == "ok"
    for planted in (
        "TEMP ON DATABASE " + shop.name,
        "CONNECT ON DATABASE postgres",
        "EXECUTE ON FUNCTION lo_create",
        "EXECUTE ON FUNCTION one",
    ):
        shop.execute(f"GRANT {planted} TO PUBLIC")
        assert (len(shop.findings("advice")), shop.findings()) == (1, [])
        shop.execute(f"REVOKE {planted} FROM PUBLIC")


def test_it_fails_a_release_and_leaves_evidence(postgres):
    planned(postgres).execute("GRANT DELETE ON secrets TO agent")
    done = postgres.project.run("verify", "--out", "evidence.json")
    assert done.returncode == 1
    assert "agent has DELETE ON public.secrets\n      REVOKE DELETE ON public.secrets FROM agent;" in done.stdout

    text = (postgres.project.folder / "evidence.json").read_text()
    evidence = json.loads(text)
    database = evidence["checked"][1]
    assert (evidence["ok"], database["login"], LOGIN_PASSWORD in text + done.stdout) == (False, "agent", False)
    assert {"kind": "table", "name": "public.secrets", "privilege": "DELETE", "to": "agent"} in database["grants"]
    assert database["probes"]["allowed"] == ["DELETE FROM public.secrets"]
    assert 'SELECT "card" FROM public.orders' in database["probes"]["refused"]
    assert [tool["name"] for tool in evidence["shown"][0]["tools"]] == sorted(TOOLS)


def test_a_database_that_cannot_be_reached_fails_it(postgres):
    postgres.write_policy(TOOLS | {"forget": reads("SELECT 1")})
    done = postgres.project.run("verify")
    assert (done.returncode, "could not be checked" in done.stdout, LOGIN_PASSWORD in done.stdout) == (1, True, False)


FUNCTION = "CREATE OR REPLACE FUNCTION f(integer) RETURNS boolean {} LANGUAGE sql AS 'SELECT $1 {} 1';"
POLICY = "ALTER TABLE {0} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {0} USING (f(id));"
GUARDED = f"{NOOP} CREATE TRIGGER t BEFORE DELETE ON secrets FOR EACH ROW EXECUTE FUNCTION noop()"


@pytest.mark.parametrize(
    ("before", "tool", "after", "named"),
    [
        (
            FUNCTION.format("", "=") + POLICY.format("users"),
            reads("TABLE users"),
            FUNCTION.format("", ">="),
            "f(integer) has changed",
        ),
        (
            FUNCTION.format("", "=") + "CREATE VIEW v AS SELECT f(id) FROM users",
            reads("TABLE v"),
            FUNCTION.format("", ">="),
            "f(integer) has changed",
        ),
        (
            FUNCTION.format("SECURITY DEFINER", "=") + "CREATE ROLE other; ALTER FUNCTION f OWNER TO other",
            reads("SELECT f(1)"),
            "ALTER FUNCTION f OWNER TO CURRENT_USER",
            "exemption from row security",
        ),
        (
            f"""{FUNCTION.format("", "=")} CREATE TABLE parts (id integer) PARTITION BY LIST (id);
            CREATE TABLE part PARTITION OF parts DEFAULT; {POLICY.format("part")}""",
            reads("TABLE part"),
            "ALTER TABLE part DISABLE ROW LEVEL SECURITY",
            "public.part was turned off",
        ),
        (GUARDED, writes("DELETE FROM secrets"), "ALTER TABLE secrets DISABLE TRIGGER t", "rules on public.secrets"),
        (GUARDED, writes("DELETE FROM secrets"), "DROP TRIGGER t ON secrets", "rules on public.secrets"),
        (
            "SELECT 1",
            reads("SELECT id FROM profiles"),
            "DROP VIEW profiles; ALTER TABLE secrets RENAME TO profiles; GRANT SELECT (id) ON profiles TO agent",
            "public.profiles is new",
        ),
    ],
)
def test_what_a_tool_rests_on_cannot_be_swapped_or_taken_away(postgres, before, tool, after, named):
    postgres.execute(before)
    postgres.guard({"run": tool})
    assert postgres.findings() == []
    postgres.execute(after)
    assert named in str(postgres.findings("excess"))


def test_a_setting_on_the_servers_command_line_is_found(project):
    with Cluster(lo_compat_privileges="on") as cluster, shop_on(cluster, project) as shop:
        planned(shop).execute(f"ALTER DATABASE {shop.name} RESET ALL")
        check_found_and_fixed(shop, "SELECT 1", "lo_compat_privileges")
