"""`result` lets out only what it names, in every copy, and what is left fits the advertised schema."""

import json

import pytest
from jsonschema import Draft202012Validator

from leastwise import Caller, Tool, ToolError
from tests.library.setups import OWN_ORDERS, USER, policy_for, session_for

MINE, THEIRS = {"id": 1, "owner": "c1"}, {"id": 2, "owner": "marker"}
ROWS = [{"id": n, "note": "é" * 50} for n in range(50)]


@pytest.fixture
def cutting(project):
    def session(returned, rule, output_schema=None, roles=None):
        policy = policy_for("get", {"result": rule}, records=OWN_ORDERS)
        policy["roles"] = roles or policy["roles"]
        tool = Tool("get", {"type": "object"}, lambda _: returned, output_schema=output_schema)
        guard = project.guard(policy, tools=[tool], records={"order": lambda _: None})
        return guard.session(Caller("c1", roles) if roles else USER)

    return session


@pytest.mark.parametrize(
    ("rule", "returned", "left"),
    [
        ({"fields": ["id"]}, {"id": 1, "card": "marker"}, {"id": 1}),
        ({"fields": ["id", "absent"]}, [{"id": 1, "card": "marker"}, "marker"], [{"id": 1}]),
        ({"fields": ["a"]}, {"a": {"b": ["9fceb02d0ae598e95dc9"]}}, {"a": {"b": ["9fceb02d0ae598e95dc9"]}}),
        ({"fields": ["a.b"]}, {"a": [[{"b": 1, "c": "marker"}]]}, {"a": [[{"b": 1}]]}),
        ({"fields": ["a.b"]}, {"a": "marker", "a.b": "marker"}, {}),
        ({"fields": ["*.n"]}, {"x": {"n": 1, "card": "marker"}}, {"x": {"n": 1}}),
        (
            {"fields": ["*.n", "x.m"]},
            {"x": {"n": 1, "m": 2}, "y": {"m": "marker"}},
            {"x": {"n": 1, "m": 2}, "y": {}},
        ),
        ({"fields": []}, {"card": "marker"}, {}),
        ({"fields": ["id"]}, None, None),
        ({"fields": ["id"]}, '{"id": 1, "card": "marker"}', {"id": 1}),
        ({"fields": ["id"]}, {"result": {"id": 1, "card": "marker"}}, {"result": {"id": 1}}),
        ({"record": "order"}, [THEIRS, MINE, {"id": "marker"}, "marker"], [MINE]),
        ({"record": "order"}, MINE, MINE),
        ({"record": "order", "rows": "a.b"}, {"a": {"b": [MINE, THEIRS]}, "n": 1}, {"a": {"b": [MINE]}, "n": 1}),
        ({"record": "order", "max_rows": 1, "fields": ["id"]}, [THEIRS, THEIRS, MINE], [{"id": 1}]),
        ({"max_rows": 2}, [1, 2], [1, 2]),
        ({"fields": ["id"], "max_bytes": 8}, {"id": 1, "card": "marker"}, {"id": 1}),
    ],
)
def test_only_what_the_rule_names_is_left_in_the_data_and_the_text(cutting, rule, returned, left):
    result = cutting(returned, rule).call("get")
    assert (result.status, result.data, json.loads(result.text)) == ("ok", left, left)
    assert "marker" not in repr(result.content)


@pytest.mark.parametrize(
    ("rule", "returned", "left"),
    [
        ({"max_rows": 2}, [1, 2, 3], [1, 2]),
        ({"max_rows": 0}, [1], []),
        ({"max_rows": 1, "rows": "hits"}, {"hits": [1, 2], "page": 1}, {"hits": [1], "page": 1}),
        ({"max_bytes": 8}, [10, 20, 30], [10, 20]),
        ({"max_bytes": 5}, "ééé", "éé"),
        ({"max_bytes": 0}, "a", ""),
    ],
)
def test_the_model_is_told_when_a_result_is_cut_short(cutting, call, rule, returned, left):
    result = call(cutting(returned, rule), "get")
    assert (result.status, result.data) == ("ok", left)
    assert result.text.splitlines()[-1].startswith("[Cut short")


@pytest.mark.parametrize(
    ("rule", "returned"),
    [({}, "é" * 2500), ({}, ROWS), ({"rows": "hits"}, {"hits": ROWS}), ({"max_rows": 8}, ROWS)],
    ids=["text", "rows", "envelope", "rows first"],
)
def test_max_bytes_covers_the_notice_too(cutting, rule, returned):
    result = cutting(returned, {"max_bytes": 960, **rule}).call("get")
    assert result.status == "ok"
    assert 700 < len(result.text.encode()) <= 960


@pytest.mark.parametrize(
    ("rule", "returned"),
    [
        ({"fields": ["id"]}, "marker"),
        ({"fields": ["id"]}, '"marker"'),
        ({"fields": ["id"]}, '{"id": NaN}'),
        ({"fields": ["id"]}, '{"id": 1e999}'),
        ({"fields": ["id"]}, '{"id": "\\ud800"}'),
        ({"record": "order"}, THEIRS),
        ({"record": "order"}, {"hits": [THEIRS]}),
        ({"record": "order", "rows": "hits"}, {"moved": [THEIRS]}),
        ({"max_rows": 1}, {"hits": ["marker", "marker"]}),
        ({"max_bytes": 10}, {"note": "marker" * 9}),
        ({"max_bytes": 10}, ["marker" * 9]),
    ],
)
def test_a_result_that_cannot_be_cut_is_withheld(cutting, rule, returned):
    result = cutting(returned, rule).call("get")
    assert (result.status, result.code, result.data) == ("error", "tool_failed", None)
    assert result.text.startswith("The tool ran, but its result was withheld")
    assert "marker" not in result.text


def test_max_bytes_holds_for_a_tool_error(project):
    def get():
        raise ToolError("x" * 5000)

    assert len(session_for(project, get, result={"max_bytes": 1000}).call("get").text) <= 1000


def test_someone_elses_record_reads_like_none_at_all(cutting):
    assert len({cutting(returned, {"record": "order"}).call("get").text for returned in (THEIRS, None)}) == 1


def test_a_role_can_cut_more_but_never_less(cutting):
    roles = {"user": {"tools": ["get"], "narrow": {"get": {"result": {"fields": ["hits.b", "hits.c"], "max_rows": 1}}}}}
    rule = {"rows": "hits", "fields": ["hits.a", "hits.b"], "max_rows": 2}
    assert cutting({"hits": [{"a": 1, "b": 2, "c": 3}] * 3}, rule, roles=roles).call("get").data == {"hits": [{"b": 2}]}


def test_a_role_that_reaches_any_record_keeps_every_row(cutting):
    roles = {"admin": {"tools": ["get"], "records": {"order": "any"}}}
    assert cutting([MINE, THEIRS], {"record": "order"}, roles=roles).call("get").data == [MINE, THEIRS]


def strictly(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


TEXT = {"type": "string", "minLength": 50}
LIST = {"type": "array", "minItems": 50, "items": strictly(id={"type": "integer"}, note=TEXT)}
PAGE = strictly(hits=LIST, card={"type": "string"})


@pytest.mark.parametrize(
    ("schema", "returned", "rule"),
    [
        (PAGE, {"hits": ROWS, "card": "x"}, {"fields": ["hits.id"]}),
        (PAGE, {"hits": ROWS, "card": "x"}, {"fields": ["*.id"]}),
        (PAGE, {"hits": ROWS, "card": "x"}, {"fields": []}),
        (PAGE, {"hits": ROWS, "card": "x"}, {"rows": "hits", "max_rows": 1}),
        (PAGE, {"hits": ROWS, "card": "x"}, {"rows": "hits", "max_bytes": 1024}),
        (strictly(result=LIST), {"result": ROWS}, {"fields": ["id"], "max_rows": 2}),
        (strictly(content=TEXT), {"content": "x" * 50}, {"fields": []}),
        (LIST, ROWS, {"max_bytes": 1024}),
        (TEXT, "x" * 50, {"max_bytes": 10}),
        (TEXT, json.dumps([{"a": MINE}] * 3), {"fields": ["*.id"]}),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_cut_result_fits_the_advertised_schema(cutting, schema, returned, rule):
    session = cutting(returned, rule, schema)
    result, advertised = session.call("get"), session.tools()[0].output_schema
    assert (result.status, result.data == returned) == ("ok", False)
    Draft202012Validator.check_schema(advertised)
    Draft202012Validator(advertised).validate(result.data)


def test_the_advertised_schema_names_only_the_fields_that_are_let_out(cutting):
    [tool] = cutting(None, {"fields": ["hits.id"]}, PAGE).tools()
    row = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    hits = {"type": "array", "items": row}
    assert tool.output_schema == {"type": "object", "properties": {"hits": hits}, "required": ["hits"]}
