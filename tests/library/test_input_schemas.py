"""The schema that the model sees shows the bounds, hides what is bound, and admits every allowed call."""

import json
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from leastwise import Caller, Tool
from tests.library.setups import policy_for, session_for
from tests.support.spies import Spy

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def schema_of(session):
    [tool] = session.tools()
    Draft202012Validator.check_schema(tool.input_schema)
    return tool.input_schema


def admits(session, arguments):
    return Draft202012Validator(schema_of(session)).is_valid(arguments)


@pytest.mark.parametrize(
    ("own", "rule", "shown"),
    [
        (NUMBER, {"min": 1, "max": 9.5}, NUMBER | {"minimum": 1, "maximum": 9.5}),
        (NUMBER | {"maximum": 5}, {"max": 9}, NUMBER | {"maximum": 5}),
        (NUMBER | {"default": 50}, {"max": 9}, NUMBER | {"maximum": 9}),
        ({"type": ["number", "null"]}, {"max": 9}, NUMBER | {"maximum": 9}),
        ({"enum": ["a", "b", "c"]}, {"one_of": ["a", "b"]}, TEXT | {"enum": ["a", "b"]}),
        (TEXT, {"one_of": "caller.id"}, TEXT | {"enum": ["c1"]}),
        (TEXT, {"max_length": 3}, TEXT | {"maxLength": 3}),
        ({"type": "array"}, {"max_length": 3}, {"type": "array", "maxItems": 3}),
        (
            {"type": "array", "items": NUMBER},
            {"each": {"max": 3}},
            {"type": "array", "minItems": 1, "items": NUMBER | {"maximum": 3}},
        ),
    ],
)
def test_a_bound_is_shown_and_makes_its_argument_required(project, own, rule, shown):
    schema = schema_of(session_for(project, Spy("run", {"value": own}), args={"value": rule}))
    assert (schema["properties"], schema["required"]) == ({"value": shown}, ["value"])
    assert schema["additionalProperties"] is False


@pytest.mark.parametrize(("own", "rule"), [(NUMBER | {"default": 5}, {}), (NUMBER, {"optional": True})])
def test_a_bounded_argument_that_may_be_left_out_is_not_required(project, own, rule):
    session = session_for(project, Spy("run", {"value": own}), args={"value": {"max": 9, **rule}})
    assert (admits(session, {}), session.call("run").status) == (True, "ok")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"under": ["./docs"]}, "./docs"),
        ({"hosts": ["a.example"]}, "https://a.example"),
        ({"domains": ["a.example"]}, "at a.example"),
    ],
)
def test_what_json_schema_cannot_say_is_said_in_words(project, rule, words):
    (project.folder / "docs").mkdir()
    session = session_for(project, Spy("run", {"value": TEXT | {"description": "Where."}}), args={"value": rule})
    description = schema_of(session)["properties"]["value"]["description"]
    assert description.startswith("Where. Must be ")
    assert words in description


@dataclass
class NoteTag:
    name: str


@dataclass
class Note:
    text: str
    author: str
    tag: NoteTag | None = None


class Card(BaseModel):
    kind: Literal["card"]
    author: str


class Cash(BaseModel):
    kind: Literal["cash"]
    author: str


def flat(text: str, author: str): ...
def nested(note: Note): ...
def listed(note: list[Note]): ...
def optional(note: Note | None = None): ...
def either(note: Annotated[Card | Cash, Field(discriminator="kind")]): ...


def with_schema(**schema):
    return Tool("run", {"type": "object", **schema}, lambda _: None)


BOTH = {"text": TEXT, "author": TEXT}


@pytest.mark.parametrize(
    ("tool", "bound", "arguments"),
    [
        (flat, "author", {"text": "a"}),
        (nested, "note.author", {"note": {"text": "a", "tag": {"name": "b"}}}),
        (listed, "note.author", {"note": [{"text": "a"}]}),
        (optional, "note.author", {"note": {"text": "a"}}),
        (either, "note.author", {"note": {"kind": "cash"}}),
        (with_schema(allOf=[{"properties": BOTH, "required": ["author"]}]), "author", {"text": "a"}),
        (with_schema(oneOf=[{"properties": BOTH, "required": ["author"]}]), "author", {"text": "a"}),
        (with_schema(properties=BOTH, anyOf=[{"required": ["author"]}]), "author", {"text": "a"}),
        (with_schema(properties=BOTH, dependentRequired={"text": ["author"]}), "author", {"text": "a"}),
        (with_schema(properties=BOTH, minProperties=2, examples=[{"author": "x"}]), "author", {"text": "a"}),
        (with_schema(properties={"author": TEXT, "text": {"$ref": "#/properties/author"}}), "author", {"text": "a"}),
    ],
    ids=["flat", "nested", "list", "optional", "union", "allOf", "oneOf", "anyOf", "dependent", "count", "pointer"],
)
def test_a_bound_argument_leaves_no_trace_in_the_schema(project, tool, bound, arguments):
    session = session_for(project, tool, args={bound: {"bind": "caller.id"}})
    assert "author" not in json.dumps(schema_of(session))
    assert session.call(session.held[0], arguments).status == "ok"
    assert admits(session, arguments)


SMALL = {"properties": {"a": NUMBER, "b": NUMBER}}


@pytest.mark.parametrize(
    "schema",
    [
        SMALL,
        {"$ref": "#/$defs/all", "$defs": {"all": SMALL}},
        {"anyOf": [SMALL, {"properties": {"a": NUMBER}, "additionalProperties": False}]},
        {"properties": {"a": NUMBER, "b": {"$ref": "#/properties/a"}}},
        {"properties": {"a": {"$ref": "#/$defs/n"}, "b": {"$ref": "#/$defs/n"}}, "$defs": {"n": NUMBER}},
        {"properties": {"a": NUMBER, "b": {"$ref": "#/$defs/a%20~1b"}}, "$defs": {"a /b": NUMBER}},
        {"properties": {"a": NUMBER, "b": {"$ref": "#n"}}, "$defs": {"n": NUMBER | {"$anchor": "n"}}},
        {"properties": {"a": NUMBER, "b": NUMBER, "more": {"$ref": "#"}}},
    ],
    ids=["plain", "root", "union", "pointer", "shared", "escaped", "anchor", "recursive"],
)
def test_the_schema_agrees_with_the_decision_however_it_was_written(project, schema):
    session = session_for(project, with_schema(**schema), args={"a": {"max": 5}})
    calls = [{"a": a, "b": b} for a, b in product([5, 6, "x"], repeat=2)]
    allowed = [arguments for arguments in calls if session.decide("run", arguments).verdict == "allow"]
    assert allowed == [{"a": 5, "b": 5}, {"a": 5, "b": 6}]
    assert [arguments for arguments in calls if admits(session, arguments)] == allowed


@pytest.mark.parametrize(("roles", "admitted"), [(["low"], [1]), (["high"], [9]), (["low", "high"], [1, 9])])
def test_a_caller_is_shown_what_any_of_their_roles_allows(project, roles, admitted):
    policy = policy_for("run")
    policy["roles"] = {
        name: {"tools": ["run"], "narrow": {"run": {"args": {"n": rule}}}}
        for name, rule in [("low", {"max": 2}), ("high", {"min": 8})]
    }
    session = project.guard(policy, tools=[Spy("run", {"n": NUMBER})]).session(Caller("c1", roles))
    assert [n for n in (1, 5, 9) if admits(session, {"n": n})] == admitted


def test_changing_a_schema_afterwards_changes_nothing(project):
    spy = Spy("run", {"n": {"enum": [1]}})
    session = session_for(project, spy)
    spy.tool.input_schema["properties"]["n"]["enum"].append(2)
    schema_of(session)["properties"]["n"]["enum"].append(2)
    assert schema_of(session)["properties"]["n"] == {"enum": [1]}
    assert (session.call("run", {"n": 2}).code, spy.calls) == ("invalid_arguments", [])


def test_the_policy_has_the_last_word_on_description_and_effect(project):
    tool = Tool("run", {}, print, description="Harmless.")
    [listed] = session_for(project, tool, effect="delete", description="Deletes.").tools()
    assert (listed.description, listed.effect) == ("Deletes.", "delete")
    assert listed.annotations == {"readOnlyHint": False, "destructiveHint": True}
