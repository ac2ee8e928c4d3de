"""Queries, on both engines."""

import asyncio
import json

import pytest

from leastwise import Caller
from tests.sql.shops import USER, reads

ID = {"id": {"type": "integer"}}
ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def ids(result):
    assert result.status == "ok", result
    return [row["id"] for row in result.data]


def test_a_query_gives_named_rows_through_both_drivers(shop):
    session = shop.session(reads("SELECT id, name FROM profiles WHERE id = :id;", ID))
    for result in (session.call("run", {"id": 2}), asyncio.run(session.acall("run", {"id": "2"}))):
        assert result.data == json.loads(result.text) == [{"id": 2, "name": "Two"}]
    assert session.call("run", {"id": 2**40}).text == "[]"


def test_the_model_is_shown_the_arguments_with_their_bounds_and_none_of_the_sql(shop):
    args = {
        "owner": {"type": "integer", "bind": "caller.id"},
        "status": {"one_of": ["open", "shipped"], "optional": True},
        "sort": {"choices": {"newest": "id DESC"}},
        "limit": {"type": "integer", "min": 1, "max": 50, "default": 5},
    }
    sql = "SELECT id FROM orders WHERE user_id = :owner AND status = :status ORDER BY :sort LIMIT :limit"
    [tool] = shop.session(reads(sql, args)).tools()
    assert tool.input_schema["required"] == ["sort"]
    assert tool.input_schema["properties"] == {
        "status": {"type": "string", "enum": ["open", "shipped"]},
        "sort": {"type": "string", "enum": ["newest"]},
        "limit": {"type": "integer", "default": 5, "minimum": 1, "maximum": 50},
    }


def test_a_value_of_the_wrong_type_never_reaches_the_database(shop):
    session = shop.session(
        reads("SELECT id FROM orders WHERE id = :id AND status <> :text", ID | {"text": {"type": "string"}})
    )
    for wrong in (
        {"id": True},
        {"id": 1.5},
        {"id": "1 OR 1=1"},
        {"id": [1]},
        {"id": None},
        {"id": 2**63},
        {"text": "a\0b"},
    ):
        assert session.call("run", {"id": 1, "text": ""} | wrong).code == "invalid_arguments", wrong
    assert ids(session.call("run", {"id": 1, "text": ""})) == [1]


def test_text_stays_a_value(shop):
    session = shop.session(reads("SELECT :text AS said, ':text' AS quoted -- :other\n", {"text": {"type": "string"}}))
    for text in ("'; DROP TABLE orders; --", "\\", "%s $1 :text ?", "żółć 🙂", "x" * 3_000_000):
        assert session.call("run", {"text": text}).data == [{"said": text, "quoted": ":text"}]


@pytest.mark.parametrize(("words", "wanted"), [("IN (:ids)", [1, 3]), ("in :ids", [1, 3]), ("NOT IN ( :ids )", [2, 4])])
def test_a_list_works_with_in(shop, words, wanted):
    args = {"ids": {"each": {"type": "integer"}, "max_length": 3}}
    session = shop.session(reads(f"SELECT id FROM orders WHERE id {words} AND id < 5 ORDER BY id", args))
    assert ids(session.call("run", {"ids": [3, 1]})) == wanted
    assert session.call("run", {"ids": [1, True]}).code == "invalid_arguments"
    assert session.call("run", {"ids": [1, 2, 3, 4]}).code == "out_of_bounds"


def test_each_item_of_a_list_stays_one_value(shop):
    names = ['a","One', "NULL", "\\", "{Two}", " Two", "One,Two"]
    shop.execute("INSERT INTO users (id, name) VALUES (3, 'NULL'), (4, '\\')")
    session = shop.session(
        reads("SELECT id FROM users WHERE name IN (:names) ORDER BY id", {"names": {"each": {"type": "string"}}})
    )
    assert ids(session.call("run", {"names": names})) == [3, 4]


def test_an_optional_argument_that_is_left_out_is_null(shop):
    args = {
        "status": {"type": "string", "optional": True},
        "least": {"type": "number", "optional": True},
        "only": {"each": {"type": "integer"}, "optional": True},
        "mine": {"type": "boolean", "default": False},
    }
    sql = """SELECT count(*) AS id FROM orders WHERE (:status IS NULL OR status = :status)
        AND (:least IS NULL OR id >= :least) AND (:only IS NULL OR id IN (:only)) AND (NOT :mine OR user_id = 1)"""
    session = shop.session(reads(sql, args))
    cases = [
        ({}, 500),
        ({"status": None}, 500),
        ({"status": "open"}, 100),
        ({"least": 490.5}, 10),
        ({"only": [7]}, 1),
        ({"mine": True}, 250),
    ]
    assert [ids(session.call("run", sent)) for sent, _ in cases] == [[count] for _, count in cases]


def test_a_sort_order_is_chosen_from_a_fixed_set(shop):
    sort = {"choices": {"newest": "id DESC", "cheapest": "total -- lowest first"}, "default": "newest"}
    session = shop.session(reads("SELECT id FROM orders ORDER BY :sort LIMIT 2", {"sort": sort}))
    assert ids(session.call("run")) == [500, 499]
    assert ids(session.call("run", {"sort": "cheapest"})) == [
        id_ for (id_,) in shop.rows("SELECT id FROM orders ORDER BY total LIMIT 2")
    ]
    assert session.call("run", {"sort": "card"}).code == "invalid_arguments"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM orders ORDER BY id DESC",
        "/* LIMIT 1 */ SELECT id FROM orders ORDER BY id DESC -- LIMIT 1",
        "WITH all_of AS (SELECT id FROM orders) SELECT id FROM all_of ORDER BY id DESC LIMIT 400",
        "SELECT id FROM orders UNION SELECT id FROM users ORDER BY id DESC;",
    ],
)
def test_rows_are_capped_whatever_form_the_query_takes(shop, sql):
    result = shop.session(reads(sql, result={"max_rows": 10})).call("run")
    assert ids(result) == list(range(500, 490, -1))
    assert "more rows than the limit of 10" in result.text


def test_rows_are_capped_by_default_and_a_role_may_cap_them_further(shop):
    narrow = {"tools": ["run"], "narrow": {"run": {"result": {"max_rows": 3}}}}
    guard = shop.guard({"run": reads("SELECT id FROM orders")}, roles={"user": {"tools": ["run"]}, "guest": narrow})
    assert len(guard.session(USER).call("run").data) == 100
    assert len(guard.session(Caller("2", ["guest"])).call("run").data) == 3


@pytest.mark.parametrize("count", [0, 1, 128, 300])
def test_exactly_as_many_rows_as_the_cap_are_not_called_cut_short(shop, count):
    result = shop.session(
        reads(f"SELECT id FROM orders WHERE id <= {count} ORDER BY id", result={"max_rows": count})
    ).call("run")
    assert json.loads(result.text) == [{"id": n + 1} for n in range(count)]


def test_no_more_is_fetched_than_the_cap(shop):
    assert ids(shop.session(reads(ENDLESS.format("i AS id"), result={"max_rows": 3})).call("run")) == [1, 2, 3]


def test_other_peoples_rows_are_dropped_before_the_cap_counts(shop):
    tools = {
        "one": reads("SELECT user_id FROM orders WHERE id = :id", ID),
        "run": reads(
            "SELECT id, user_id FROM orders ORDER BY user_id DESC, id",
            result={"record": "order", "max_rows": 2, "fields": ["id"]},
        ),
    }
    records = {"order": {"load": {"tool": "one", "arg": "id"}, "belongs": {"user_id": "caller.id"}}}
    assert shop.guard(tools, records=records).session(USER).call("run").data == [{"id": 2}, {"id": 4}]


def test_honest_reads_are_not_second_guessed(shop):
    session = shop.session(
        words=reads("SELECT count(*) AS id FROM orders WHERE status <> 'delete; drop' AND 'it''s' <> ''"),
        recursive=reads(ENDLESS.format("i AS id") + " LIMIT 2"),
        ranked=reads("SELECT rank() OVER (ORDER BY id) AS id FROM profiles"),
    )
    assert [ids(session.call(name)) for name in ("words", "recursive", "ranked")] == [[500], [1, 2], [1, 2]]


def test_a_statement_times_out_and_the_next_one_runs(shop):
    session = shop.session(slow=reads(ENDLESS.format("count(*)"), timeout="200ms"), quick=reads("SELECT 1 AS id"))
    assert session.call("slow").code == asyncio.run(session.acall("slow")).code == "outcome_unknown"
    assert ids(session.call("quick")) == [1]


def test_two_columns_of_one_name_are_an_error_and_not_a_lost_value(shop):
    session = shop.session(
        twice=reads("SELECT o.id, u.id FROM orders o JOIN profiles u ON u.id = o.user_id"),
        quick=reads("SELECT 1 AS id"),
    )
    assert session.call("twice").code == "tool_failed"
    assert "two of its columns are named `id`" in shop.cause()
    assert ids(session.call("quick")) == [1]


def test_a_result_past_the_size_limit_fails_and_the_next_call_runs(shop):
    session = shop.session(reads("SELECT :text AS text FROM orders", {"text": {"type": "string"}}))
    assert session.call("run", {"text": "x" * 400_000}).code == "tool_failed"
    assert "32 MiB" in shop.cause()
    assert session.call("run", {"text": "x"}).status == "ok"


def test_a_sql_tool_loads_a_record(shop):
    tools = {
        "order": reads(
            "SELECT id, user_id, total FROM orders WHERE id = :id", {"id": {"type": "integer", "record": "order"}}
        ),
        "quote": reads(
            "SELECT :id AS id, :amount AS amount",
            {"id": {"type": "integer", "record": "order"}, "amount": {"type": "integer", "max": "order.total"}},
        ),
    }
    records = {"order": {"load": {"tool": "order", "arg": "id"}, "belongs": {"user_id": "caller.id"}}}
    session = shop.guard(tools, records=records).session(USER)
    assert session.call("quote", {"id": 2, "amount": 74}).data == [{"id": 2, "amount": 74}]
    assert session.call("quote", {"id": 2, "amount": 75}).code == "out_of_bounds"
    theirs, missing = session.call("order", {"id": 1}), asyncio.run(session.acall("order", {"id": 9999}))
    assert (theirs.code, theirs.text) == (missing.code, missing.text)
    assert theirs.code == "not_yours"


def test_a_loader_that_finds_several_rows_allows_nothing(shop):
    tools = {
        "run": reads("SELECT user_id FROM orders WHERE user_id = :id", {"id": {"type": "integer", "record": "order"}})
    }
    records = {"order": {"load": {"tool": "run", "arg": "id"}, "belongs": {"user_id": "caller.id"}}}
    assert shop.guard(tools, records=records).session(USER).call("run", {"id": 1}).code == "check_failed"


def test_a_migration_that_changes_a_querys_columns_does_not_break_it(shop):
    session = shop.session(reads("SELECT * FROM secrets"))
    assert session.call("run").data == [{"id": 1, "value": "marker"}]
    shop.execute("ALTER TABLE secrets DROP COLUMN value")
    assert session.call("run").data == [{"id": 1}]


def test_the_databases_own_words_reach_only_the_operator(shop):
    session = shop.session(reads("SELECT value FROM secrets"))
    shop.execute("DROP TABLE secrets")
    result = session.call("run")
    assert (result.code, "secrets" in result.text) == ("tool_failed", False)
    assert "secrets" in shop.cause()
