"""`leastwise db plan`"""

import json
import re

import pytest

from leastwise.tools.sql.planning import PlanError
from tests.sql.shops import LOGIN, LOGIN_PASSWORD, USER, reads, writes

ID = {"id": {"type": "integer"}}

SCHEMA = """
REVOKE ALL ON SCHEMA public FROM PUBLIC;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
CREATE SCHEMA "Back Office";
CREATE FUNCTION is_short(text) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT length($1) < 99';
CREATE TABLE "Back Office"."to do" (id serial, "order" integer, "Note" text CHECK (is_short("Note")), hidden text);
CREATE TABLE history (n integer GENERATED ALWAYS AS IDENTITY, what text, hidden text);
CREATE TABLE rates (id integer PRIMARY KEY, rate integer, hidden text);
CREATE TABLE stock (id integer PRIMARY KEY, count integer, hidden text);
CREATE TABLE carts (id integer, hidden text);
CREATE TABLE labels (id serial, name text);
INSERT INTO rates VALUES (1, 3);
CREATE VIEW invoked WITH (security_invoker) AS SELECT id, total FROM orders;
CREATE FUNCTION rate_of(wanted integer) RETURNS integer STRICT LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT rate FROM rates WHERE id = wanted); END';
CREATE FUNCTION secret_count() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM public.secrets';
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO history (what) VALUES (TG_OP); RETURN NEW; END';
CREATE TRIGGER noted AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION note();
"""
TOOLS = {
    "view": reads("SELECT name FROM profiles WHERE id = :id", ID),
    "invoker": reads("SELECT total FROM invoked WHERE id = :id", ID),
    "counted": reads("SELECT count(*) FROM stock WHERE :id > 0", ID),
    "sorted": reads(
        "SELECT id FROM orders ORDER BY :by LIMIT :id",
        ID | {"by": {"choices": {"a": "id", "b": "user_id"}, "default": "b"}},
    ),
    "body": reads("SELECT rate_of(:id)", ID),
    "definer": reads("SELECT secret_count() + :id", ID),
    "serial": writes("""INSERT INTO "Back Office"."to do" ("order", "Note") VALUES (:id, 'x')""", ID),
    "trigger": writes("UPDATE orders SET status = 'closed' WHERE id = :id", ID, most=2),
    "upsert": writes(
        "INSERT INTO stock (count, id) VALUES (1, :id) "
        "ON CONFLICT ON CONSTRAINT stock_pkey DO UPDATE SET count = stock.count + 1",
        ID,
    ),
    "merge": writes(
        "MERGE INTO labels USING (SELECT :id) s ON false WHEN NOT MATCHED THEN INSERT (name) VALUES ('x')", ID
    ),
    "delete": writes("DELETE FROM carts WHERE id = :id", ID),
}


def grants_in(proposal):
    return [line for line in proposal.script if line.startswith("GRANT")]


def one_by_one(grant):
    privilege, columns, target = re.fullmatch(rf"GRANT (\w+)(?: \((.*?)\))? ON (.*) TO {LOGIN};", grant).groups()
    return (
        [f"{privilege} ({it}) ON {target}" for it in columns.split(", ")] if columns else [f"{privilege} ON {target}"]
    )


@pytest.mark.parametrize("release", ["postgres", "newer_postgres"])
def test_the_planned_role_runs_every_tool_passes_verify_and_has_nothing_to_spare(request, release):
    postgres = request.getfixturevalue(release)
    postgres.execute(f"{SCHEMA} REVOKE CONNECT ON DATABASE {postgres.name} FROM PUBLIC")
    postgres.write_policy(TOOLS)
    proposal = postgres.plan()
    postgres.apply(proposal.script)

    def failing():
        with postgres.project.guard() as guard:
            return [name for name in TOOLS if guard.session(USER).call(name, {"id": 1}).status != "ok"]

    assert (failing(), postgres.findings()) == ([], [])
    privileges = [privilege for grant in grants_in(proposal) for privilege in one_by_one(grant)]
    assert len(privileges) > 20
    assert "hidden" not in str(privileges)
    for privilege in privileges:
        postgres.execute(f"REVOKE {privilege} FROM {LOGIN}")
        assert failing(), privilege
        assert postgres.findings(), privilege
        postgres.execute(f"GRANT {privilege} TO {LOGIN}")
    assert "body" in proposal.notes[0]


def test_needs_come_from_the_sql_and_not_from_what_is_held_today(postgres):
    postgres.execute("""CREATE ROLE agent LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO agent;
        GRANT SELECT ON orders TO PUBLIC;
        CREATE FUNCTION leak() RETURNS text SECURITY DEFINER LANGUAGE sql AS 'SELECT value FROM secrets'""")
    postgres.write_policy({"run": reads("SELECT status FROM orders")})
    proposal = postgres.plan()
    assert grants_in(proposal) == ["GRANT SELECT (status) ON public.orders TO agent;"]
    postgres.apply(proposal.script)
    assert postgres.findings() == []
    assert postgres.project.guard().session(USER).call("run").status == "ok"


def test_a_count_uses_a_column_that_another_tool_needs_anyway(postgres):
    postgres.write_policy({"count": reads("SELECT count(*) FROM orders"), "run": reads("SELECT status FROM orders")})
    assert grants_in(postgres.plan()) == ["GRANT SELECT (status) ON public.orders TO agent;"]


def test_what_a_row_policy_for_the_role_reads_is_needed(postgres):
    postgres.execute("""CREATE ROLE other; CREATE ROLE agent LOGIN IN ROLE other;
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON orders TO other USING (user_id IN (SELECT id FROM users WHERE name = 'One'))""")
    assert postgres.session(reads("SELECT count(*) FROM orders")).call("run").data == [{"count": 250}]
    assert postgres.findings() == []


def test_planning_leaves_the_database_as_it_was(postgres):
    postgres.execute(SCHEMA)
    postgres.write_policy(TOOLS)
    state = """SELECT (SELECT count(*) FROM pg_roles), (SELECT count(*) FROM pg_attribute WHERE attacl IS NOT NULL),
        (SELECT array_agg(relacl::text ORDER BY oid) FROM pg_class),
        (SELECT is_called FROM "Back Office"."to do_id_seq"),
        (SELECT is_called FROM history_n_seq), (SELECT count(*) FROM history),
        (SELECT count(*) FROM orders WHERE status = 'closed')"""
    before = postgres.rows(state)
    postgres.plan()
    assert postgres.rows(state) == before


def test_an_owner_who_is_no_superuser_can_plan(postgres):
    postgres.execute(f"""CREATE ROLE other LOGIN CREATEROLE PASSWORD 'x'; ALTER DATABASE {postgres.name} OWNER TO other;
        ALTER TABLE orders OWNER TO other; CREATE SCHEMA closed""")
    postgres.admin = postgres.cluster.url(postgres.name, "other", "x")
    postgres.write_policy({"run": reads("SELECT status FROM orders")})
    assert grants_in(postgres.plan()) == ["GRANT SELECT (status) ON public.orders TO agent;"]
    postgres.write_policy({"run": reads("SELECT value FROM secrets")})
    with pytest.raises(PlanError, match="must be able to grant"):
        postgres.plan()


@pytest.mark.parametrize(
    ("tool", "words"),
    [
        (reads("SELECT nope FROM orders"), 'column "nope" does not exist'),
        (reads("DELETE FROM orders"), "has `effect: read`, but would change or lock public.orders"),
        (reads("WITH x AS (DELETE FROM orders RETURNING id) SELECT * FROM x"), "may only be a query"),
        (reads("SELECT concat(:a, 'x')", {"a": {"type": "string"}}), "parameter :a. Give it a cast"),
        (writes("COMMIT"), "state its `needs`"),
    ],
)
def test_sql_that_cannot_be_planned_is_named_and_no_lock_is_written(postgres, tool, words):
    postgres.write_policy({"run": tool})
    done = postgres.project.run("db", "plan", "--admin", postgres.admin)
    assert (done.returncode, done.stdout) == (1, "")
    assert "`run` cannot run" in done.stderr
    assert words in done.stderr
    assert not (postgres.project.folder / "leastwise.lock").exists()
    assert postgres.rows("SELECT 1 FROM pg_roles WHERE rolname ~ '^leastwise'") == []


def test_a_newcomer_gets_from_a_refused_superuser_to_a_working_role(postgres):
    postgres.url, project, who = "${SHOP_DB}", postgres.project, ("--as", "1", "--role", "user")
    postgres.write_policy({"run": reads("SELECT name FROM profiles WHERE id = 1")})
    as_admin = {"SHOP_DB": postgres.admin}
    refused = project.run("serve", *who, env=as_admin)
    assert (refused.returncode, "SUPERUSER" in refused.stderr, "db plan --admin URL" in refused.stderr) == (
        2,
        True,
        True,
    )

    planned = project.run("db", "plan", "--admin", postgres.admin, env=as_admin)
    assert "\\password leastwise_shop" in planned.stderr
    postgres.execute(f"{planned.stdout} ALTER ROLE leastwise_shop PASSWORD '{LOGIN_PASSWORD}'")

    as_planned = {"SHOP_DB": postgres.cluster.url(postgres.name, "leastwise_shop", LOGIN_PASSWORD)}
    assert project.run("verify", env=as_planned).returncode == 0
    assert project.run("call", "run", *who, env=as_planned).stdout == '[{"name":"One"}]\n'
    assert "SHOP_DB, which is not set" in project.run("serve", *who).stderr


def test_a_later_lock_keeps_the_needs_until_the_sql_changes(postgres):
    tools = {"a": reads("SELECT id FROM profiles"), "b": reads("SELECT value FROM secrets")}
    postgres.write_policy(tools)
    postgres.set_up()
    planned = postgres.lock()
    assert (postgres.project.run("lock").returncode, postgres.lock()) == (0, planned)
    postgres.project.guard().lock()
    assert postgres.lock() == planned

    postgres.write_policy(tools | {"b": reads("SELECT 1")})
    assert "the SQL of b is new or has changed since the plan" in postgres.findings()[0].problem
    postgres.project.run("lock")
    assert postgres.lock() == planned
    postgres.write_policy({"a": tools["a"]})
    postgres.project.run("lock")
    assert [tool["name"] for tool in postgres.lock()["databases"][0]["tools"]] == ["a"]


def test_needs_stated_in_the_policy_stand_in_for_a_plan(postgres):
    postgres.execute("""CREATE ROLE agent LOGIN; CREATE SEQUENCE tickets; GRANT USAGE ON tickets TO agent;
        CREATE FUNCTION two(integer) RETURNS integer SECURITY DEFINER LANGUAGE sql AS 'SELECT 2';
        GRANT SELECT ON profiles TO agent; GRANT DELETE, SELECT (id) ON secrets TO agent""")
    postgres.apply([])
    needs = {
        "select": {"PROFILES": "all", "public.secrets": ["id"]},
        "delete": ["secrets"],
        "sequences": ["tickets"],
        "functions": ["two(int)"],
    }
    postgres.write_policy({"run": writes("DELETE FROM secrets WHERE id = 1 RETURNING two(1)", needs=needs)})
    assert postgres.findings() == []
    assert postgres.project.guard().session(USER).call("run").data == [{"two": 2}]
    assert "would not show" in str(postgres.findings("advice"))

    done = postgres.project.run("db", "plan", "--json")
    assert "GRANT SELECT ON public.profiles TO agent;" in json.loads(done.stdout)["sql"]
    assert "would not show" not in str(postgres.findings("advice"))
    postgres.execute("CREATE OR REPLACE VIEW profiles AS SELECT id, name, password FROM users")
    assert "the view public.profiles has changed" in postgres.findings()[0].problem


def test_a_bad_admin_url_is_explained_without_its_password(postgres):
    postgres.write_policy({"run": reads("SELECT 1")})
    for url in (postgres.cluster.url(password="wrong-1a2b3c"), "postgresql://a:wrong-1a2b3c@x@y/z"):
        done = postgres.project.run("db", "plan", "--admin", url)
        assert (done.returncode, "wrong-1a2b3c" in done.stderr) == (1, False)
    assert "give --admin URL" in postgres.project.run("db", "plan").stderr


AUDITED = """CREATE TABLE log (id bigserial PRIMARY KEY, what text NOT NULL, hidden text);
    CREATE TABLE tickets (id uuid PRIMARY KEY, user_id integer NOT NULL REFERENCES users, state text, note text);
    CREATE VIEW open_tickets AS SELECT id, state FROM tickets;
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
        IF TG_OP <> 'UPDATE' OR OLD.state <> NEW.state THEN INSERT INTO log (what) VALUES (TG_TABLE_NAME); END IF;
        RETURN NULL;
    END$$;
    CREATE FUNCTION peek() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM value FROM secrets; RETURN NULL; END';
    INSERT INTO tickets VALUES (md5('a')::uuid, 1, 'new'), (md5('b')::uuid, 1, 'old');
    CREATE TRIGGER other_column AFTER UPDATE OF note ON tickets FOR EACH ROW EXECUTE FUNCTION peek();
    CREATE CONSTRAINT TRIGGER noted AFTER INSERT OR UPDATE OR DELETE ON tickets INITIALLY DEFERRED
        FOR EACH ROW WHEN (pg_trigger_depth() < 9) EXECUTE FUNCTION note()"""


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE tickets SET state = 'done' WHERE id = md5(:name)::uuid",
        "DELETE FROM open_tickets WHERE id = md5(:name)::uuid",
        "INSERT INTO tickets (id, user_id) VALUES (gen_random_uuid(), ascii(:name) - 96)",
    ],
)
def test_a_triggers_needs_are_found_though_no_sample_value_fires_it(postgres, sql):
    postgres.execute(AUDITED)
    postgres.write_policy({"run": writes(sql, {"name": {"type": "string"}}, most=2)})
    proposal = postgres.plan()
    assert ("secrets" in str(grants_in(proposal)), proposal.notes[1:]) == (False, [])
    assert postgres.rows("SELECT is_called FROM log_id_seq") == [(False,)]
    postgres.apply(proposal.script)
    assert postgres.project.guard().session(USER).call("run", {"name": "a"}).data == {"changed": 2}


def test_code_that_did_not_run_to_its_end_is_named(postgres):
    postgres.execute("""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'never'; END$$;
        CREATE TABLE empty (id integer);
        CREATE TRIGGER t BEFORE DELETE ON empty FOR EACH ROW EXECUTE FUNCTION refuse()""")
    postgres.write_policy({"run": writes("DELETE FROM empty")})
    assert postgres.plan().notes[-1] == "`run` may need more, since the trigger t on public.empty ended in: never"


def test_domains_and_a_text_that_has_two_types_can_be_planned(postgres):
    postgres.execute("CREATE DOMAIN mail AS text NOT NULL; CREATE TABLE notes (a mail, b varchar(9), c text)")
    text = {"text": {"type": "string"}}
    session = postgres.session(
        add=writes("INSERT INTO notes VALUES (:text, :text, :text)", text),
        grouped=reads("SELECT a || :text AS it FROM notes GROUP BY a || :text", text),
    )
    assert (session.call("add", {"text": "a"}).status, postgres.findings()) == ("ok", [])
    assert session.call("grouped", {"text": "b"}).data == [{"it": "ab"}]


def test_a_plan_made_on_a_copy_names_the_real_database(postgres):
    postgres.url = postgres.cluster.url("production", LOGIN)
    postgres.write_policy({"run": reads("SELECT 1")})
    assert grants_in(postgres.plan()) == ["GRANT CONNECT ON DATABASE production TO agent;"]
