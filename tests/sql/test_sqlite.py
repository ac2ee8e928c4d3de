"""What is particular to SQLite."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from leastwise import PolicyError
from tests.sql.shops import USER, reads, writes
from tests.support.waiting import eventually


def test_values_are_exact(sqlite):
    sql = (
        "SELECT 9007199254740993 AS big, 7 AS small, 0.1 AS real, 9e999 AS endless, x'00ff' AS bytes, NULL AS nothing_"
    )
    assert sqlite.session(reads(sql)).call("run").data == [
        {"big": "9007199254740993", "small": 7, "real": 0.1, "endless": "Infinity", "bytes": "AP8=", "nothing_": None}
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "VACUUM INTO '{}/copy.db'",
        "ATTACH '{}/copy.db' AS other",
        "PRAGMA user_version = 7",
        "CREATE TABLE copy AS SELECT * FROM secrets",
        "DROP TABLE secrets",
        "COMMIT",
        "SELECT load_extension('{}/copy.db')",
    ],
)
@pytest.mark.parametrize("tool", [reads, writes])
def test_nothing_but_rows_can_be_touched(sqlite, tool, sql):
    before = (sqlite.project.folder / "shop.db").read_bytes()
    assert sqlite.session(tool(sql.format(sqlite.project.folder))).call("run").code == "tool_failed"
    assert (sqlite.project.folder / "shop.db").read_bytes() == before
    assert not (sqlite.project.folder / "copy.db").exists()


def test_a_tool_is_held_to_its_stated_needs(sqlite):
    needs = {"select": {"Profiles": ["ID", "name"]}}
    session = sqlite.session(
        honest=reads("SELECT name FROM profiles WHERE id = 1", needs=needs),
        counts=reads("SELECT count(*) AS name FROM profiles", needs=needs),
        column=reads("SELECT password FROM users", needs=needs),
        table=reads("WITH profiles AS (SELECT value FROM secrets) SELECT * FROM profiles", needs=needs),
    )
    assert [session.call(name).data for name in ("honest", "counts")] == [[{"name": "One"}], [{"name": 2}]]
    assert session.call("column").code == session.call("table").code == "tool_failed"
    assert [finding.problem.split()[0] for finding in sqlite.findings()] == ["`column`", "`table`"]


def test_a_view_that_is_widened_while_we_run_gives_nothing_new(sqlite):
    session = sqlite.session(reads("SELECT * FROM profiles"))
    assert session.call("run").status == "ok"
    sqlite.execute("DROP VIEW profiles; CREATE VIEW profiles AS SELECT id, password AS name FROM users")
    assert session.call("run").code == "tool_failed"


def test_a_plan_pins_the_views_across_restarts(sqlite):
    sqlite.write_policy({"run": reads("SELECT * FROM Profiles")})
    assert '"users":["id","name"]' in sqlite.project.run("db", "plan").stdout
    assert sqlite.project.run("verify", "--strict").returncode == 0
    sqlite.execute("DROP VIEW profiles; CREATE VIEW profiles AS SELECT id, password AS name FROM users")
    with pytest.raises(PolicyError, match="the view profiles has changed since the plan"):
        sqlite.project.guard()
    assert sqlite.project.run("verify").returncode == 1


def test_verify_probes_the_authorizer(sqlite, monkeypatch):
    sqlite.write_policy(
        {"run": reads("SELECT name FROM profiles"), "add": writes("INSERT INTO secrets (id) VALUES (2)")}
    )
    assert sqlite.findings() == []
    monkeypatch.setattr("leastwise.tools.sql.sqlite.role.Role._may", lambda *_: True)
    assert "was allowed the probe" in sqlite.findings()[0].problem


def test_full_text_search_and_triggers_work(sqlite):
    sqlite.execute("""CREATE VIRTUAL TABLE pages USING fts5 (body); INSERT INTO pages VALUES ('red fox'), ('hen');
        CREATE TRIGGER noted AFTER UPDATE ON users BEGIN INSERT INTO secrets (value) VALUES (old.name); END""")
    text = {"text": {"type": "string"}}
    session = sqlite.session(
        find=reads("SELECT body FROM pages WHERE pages MATCH :text ORDER BY rank", text),
        add=writes("INSERT INTO pages VALUES (:text)", text, most=20),
        rename=writes("UPDATE users SET name = :text WHERE id = 1", text, most=2),
    )
    assert session.call("add", {"text": "fox cub"}).status == "ok"
    assert len(session.call("find", {"text": "fox"}).data) == 2
    sqlite.execute("CREATE TABLE unrelated (x)")
    assert len(session.call("find", {"text": "fox"}).data) == 2
    assert session.call("rename", {"text": "Uno"}).data == {"changed": 2}
    assert sqlite.findings() == []


def test_a_missing_file_is_not_created_and_the_tool_recovers(sqlite):
    file = sqlite.project.folder / "shop.db"
    kept = file.rename(file.with_name("kept.db"))
    session = sqlite.session(writes("DELETE FROM secrets"))
    assert "database is not available" in session.call("run").text
    assert "there is no such file" in sqlite.cause()
    assert not file.exists()
    kept.rename(file)
    assert session.call("run").data == {"changed": 1}


def test_a_file_that_is_replaced_is_read_anew(sqlite):
    file = sqlite.project.folder / "shop.db"
    copy = shutil.copy(file, file.with_name("copy.db"))
    sqlite.execute("DELETE FROM secrets")
    session = sqlite.session(reads("SELECT id FROM secrets"))
    assert session.call("run").data == []
    copy.replace(file)
    assert session.call("run").data == [{"id": 1}]


def test_a_cancelled_write_stops_and_changes_nothing(sqlite):
    endless = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
        UPDATE secrets SET value = (SELECT count(*) FROM n)"""
    session = sqlite.session(writes(endless))

    def is_locked():
        with closing(sqlite3.connect(sqlite.project.folder / "shop.db", timeout=0)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    async def cancel():
        call = asyncio.create_task(session.acall("run"))
        await asyncio.to_thread(eventually, is_locked)
        call.cancel()
        await asyncio.wait([call])

    asyncio.run(cancel())
    eventually(lambda: not is_locked())
    assert sqlite.rows("SELECT value FROM secrets") == [("marker",)]


def test_the_file_is_out_of_reach_of_tools_that_take_paths(sqlite):
    tools = {
        "run": reads("SELECT 1"),
        "save": {"files": "write", "effect": "write", "args": {"path": {"under": ["."]}}},
    }
    session = sqlite.guard(tools).session(USER)
    codes = [session.call("save", {"path": name, "content": ""}).code for name in ("shop.db", "shop.db-wal", "a.txt")]
    assert codes == ["out_of_bounds", "out_of_bounds", None]


def test_the_state_store_cannot_be_a_tools_database(sqlite):
    sqlite.url = "sqlite:///.leastwise/state.db"
    with pytest.raises(PolicyError, match="keeps its own state"):
        sqlite.session(reads("SELECT 1"))


def test_names_and_list_items_compare_as_sqlite_compares_them(sqlite):
    sqlite.execute("""CREATE TABLE codes ("É" text, code text); INSERT INTO codes VALUES ('a', '7');
        CREATE VIRTUAL TABLE boxes USING rtree (id, low, high); INSERT INTO boxes VALUES (1, 0, 5)""")
    session = sqlite.session(
        codes=reads("SELECT code FROM codes WHERE code NOT IN (:codes)", {"codes": {"each": {"type": "integer"}}}),
        boxes=reads("SELECT id FROM boxes WHERE low < 1"),
    )
    assert (session.call("codes", {"codes": [7]}).data, session.call("boxes").data) == ([], [{"id": 1}])
    assert sqlite.findings() == []
