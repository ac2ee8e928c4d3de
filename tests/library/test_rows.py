"""Rows keep their names, whatever holds them, and a short list is cut like a long one."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import pytest

from tests.library.setups import OWN_ORDERS, USER, policy_for, session_for
from tests.support import mocks

MINE, THEIRS = {"id": 1, "owner": "c1"}, {"id": 2, "owner": "c2"}


class Order(NamedTuple):
    id: int
    owner: str


@dataclass
class Page:
    hits: list


def from_sqlite(row, sql="SELECT :id AS id, :owner AS owner"):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute(sql, row).fetchone()


def result_of(project, get, **rule):
    policy = policy_for("get", {"result": rule}, records=OWN_ORDERS)
    return project.guard(policy, tools=[get], records={"order": dict}).session(USER).call("get")


@pytest.mark.parametrize("row", [from_sqlite, MappingProxyType, lambda row: Order(**row)])
@pytest.mark.parametrize("envelope", [Page, lambda rows: {"hits": rows}, lambda rows: {"hits": iter(rows)}])
def test_rows_with_named_fields_become_objects(project, row, envelope):
    def get():
        return envelope([row(THEIRS), row(MINE)])

    assert result_of(project, get, rows="hits", record="order", fields=["hits.id"]).data == {"hits": [{"id": 1}]}


def test_a_rule_can_name_the_fields_of_an_annotated_named_tuple(project):
    def get() -> list[Order]:
        return [Order(**MINE)]

    assert result_of(project, get, record="order", fields=["id"]).data == [{"id": 1}]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([object()], "type object that JSON cannot hold, so the tool must return a dict"),
        ([(1, "c1")], "lists or tuples, with no field names"),
        ([from_sqlite({}, "SELECT 1 AS id, 2 AS id")], "two fields of one name"),
    ],
)
def test_rows_that_cannot_become_objects_are_withheld_with_the_fix(project, rows, words):
    def get():
        return rows

    result = session_for(project, get, result={"fields": ["id"]}).call("get")
    assert result.code == "tool_failed"
    assert words in result.text


def from_server(project, rule, items, **more):
    """The result of a tool that sends one block for each item, as the Python SDK does."""
    server = mocks.MockServer(project, "mock", ["get"])
    server.script("get", {"result": {"content": [{"type": "text", "text": json.dumps(it)} for it in items], **more}})
    guard = project.guard(
        mocks.policy_for(server, {"get": {"result": rule}}, records=OWN_ORDERS), records={"order": dict}
    )
    guard.lock()
    return guard.session(USER).call("get")


@pytest.mark.parametrize(
    ("rule", "items", "left"),
    [
        ({"max_rows": 5}, [], []),
        ({"max_rows": 5}, [MINE], [MINE]),
        ({"record": "order"}, [], []),
        ({"record": "order"}, [THEIRS], []),
        ({"record": "order"}, [MINE], MINE),
        ({"record": "order", "max_rows": 5}, [MINE], [MINE]),
        ({"record": "order", "max_rows": 5}, [THEIRS], []),
    ],
)
def test_a_list_of_one_row_or_none_is_cut_like_any_other(project, rule, items, left):
    result = from_server(project, rule, items)
    assert (result.status, result.data) == ("ok", left)


@pytest.mark.parametrize("rule", [{"max_rows": 1}, {"record": "order", "max_rows": 5}])
def test_an_envelope_does_not_pass_as_one_row(project, rule):
    assert from_server(project, rule, [{"hits": [MINE, THEIRS]}]).code == "tool_failed"


def test_the_model_is_told_when_text_beside_a_small_structure_is_dropped(project):
    result = from_server(project, {"max_bytes": 1000}, ["x" * 7000], structuredContent=MINE)
    assert (result.status, result.data) == ("ok", MINE)
    assert "Cut short" in result.text
