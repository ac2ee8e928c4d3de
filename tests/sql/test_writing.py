"""Writes, on both engines."""

import asyncio

import pytest

from tests.sql.shops import USER, reads, writes

UP_TO = {"last": {"type": "integer"}}
CLOSE = "UPDATE orders SET status = 'closed' WHERE id <= :last"


def closed(shop):
    return shop.rows("SELECT count(*) FROM orders WHERE status = 'closed'")[0][0]


def test_a_write_within_its_limit_is_committed(shop):
    session = shop.session(writes(CLOSE, UP_TO, most=2))
    assert session.call("run", {"last": 0}).data == {"changed": 0}
    assert asyncio.run(session.acall("run", {"last": 2})).text == '{"changed":2}'
    assert closed(shop) == 2


@pytest.mark.parametrize("ending", ["", " RETURNING id"])
def test_a_write_past_its_limit_is_rolled_back(shop, ending):
    session = shop.session(writes(CLOSE + ending, UP_TO, most=2, result={"max_bytes": 1000}))
    result = session.call("run", {"last": 300})
    assert (result.code, closed(shop)) == ("tool_failed", 0)
    assert result.text == "The call would change more than the limit of 2 rows. Nothing was changed."
    assert (session.call("run", {"last": 2}).status, closed(shop)) == ("ok", 2)


def test_a_limit_of_zero_allows_no_change(shop):
    assert shop.session(writes(CLOSE, UP_TO, most=0)).call("run", {"last": 1}).code == "tool_failed"
    assert closed(shop) == 0


def test_returned_rows_are_capped_and_the_whole_write_stands(shop):
    result = shop.session(writes(f"{CLOSE} RETURNING status", UP_TO, most=500, result={"max_rows": 2})).call(
        "run", {"last": 300}
    )
    assert (result.data, closed(shop)) == ([{"status": "closed"}] * 2, 300)
    assert "Cut short" in result.text


def test_rows_changed_by_a_cascade_count(shop):
    shop.execute("""CREATE TABLE notes (secret_id integer REFERENCES secrets (id) ON DELETE CASCADE);
        INSERT INTO notes VALUES (1), (1)""")
    session = shop.session(one=writes("DELETE FROM secrets"), three=writes("DELETE FROM secrets", most=3))
    assert session.call("one").code == "tool_failed"
    assert shop.rows("SELECT count(*) FROM notes") == [(2,)]
    assert session.call("three").data == {"changed": 3}


def test_a_broken_constraint_is_put_in_our_own_words(shop):
    args = {"id": {"type": "integer"}, "user": {"type": "integer"}}
    session = shop.session(writes("INSERT INTO orders (id, user_id, status) VALUES (:id, :user, 'closed')", args))
    for sent in ({"id": 1, "user": 1}, {"id": 501, "user": 99}):
        result = session.call("run", sent)
        assert "would break a rule on the data" in result.text
        assert "orders" not in result.text
    assert (session.call("run", {"id": 501, "user": 1}).status, closed(shop)) == ("ok", 1)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM secrets",
        "WITH gone AS (DELETE FROM secrets RETURNING id) SELECT id FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM secrets RETURNING id",
    ],
)
def test_a_read_tool_cannot_write_even_where_another_tool_may(shop, sql):
    tools = {"clear": writes("DELETE FROM secrets RETURNING id")}
    shop.write_policy(tools)
    shop.set_up()
    shop.write_policy(tools | {"run": reads(sql)})
    session = shop.project.guard().session(USER)
    assert session.call("run").code == "tool_failed"
    assert shop.rows("SELECT id FROM secrets") == [(1,)]
    assert session.call("clear").data == [{"id": 1}]


def test_many_writes_at_once_are_each_counted_alone(shop):
    session = shop.session(writes("UPDATE orders SET total = total + 1 WHERE id = 1"))

    async def together():
        return await asyncio.gather(*(session.acall("run") for _ in range(30)))

    assert [result.data for result in asyncio.run(together())] == [{"changed": 1}] * 30
    assert shop.rows("SELECT total FROM orders WHERE id = 1") == [(67,)]
