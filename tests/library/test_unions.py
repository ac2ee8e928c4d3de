"""A union is checked in bounded work, blamed on the branch that was meant, and hides no default from a bound."""

import math
from datetime import date
from typing import Literal

import pytest
from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic.dataclasses import dataclass

from leastwise import Tool
from tests.library.setups import session_for
from tests.support.spies import Spy


class Eq(BaseModel):
    op: Literal["eq"]
    value: int
    day: date | None = None


class And(BaseModel):
    op: Literal["and"]
    of: list[And | Or | Eq]


class Or(BaseModel):
    op: Literal["or"]
    of: list[And | Or | Eq]


class Card(BaseModel):
    kind: Literal["card"]
    amount: int = 5000


class Bank(BaseModel):
    kind: Literal["bank"]
    amount: int = 5000


class Cash(BaseModel):
    kind: Literal["cash"]


class Made(BaseModel):
    amount: int = Field(default_factory=lambda: 5000)


class Endless(BaseModel):
    amount: float = math.inf


@pytest.fixture
def ran():
    return []


@pytest.fixture
def taking(project, ran):
    def session(annotation, args=None, *default):
        def act(x: annotation):
            ran.append(x)

        act.__defaults__ = default
        return session_for(project, act, args=args or {})

    return session


def nested(depth, **leaf):
    value = {"op": "eq", "value": 1} | leaf
    for _ in range(depth):
        value = {"of": [value], "op": "or"}
    return value


@pytest.mark.parametrize("value", [nested(10), {"op": "and", "of": [nested(2)] * 500}], ids=["deep", "wide"])
def test_an_honest_recursive_union_runs(taking, value):
    assert taking(And | Or | Eq).call("act", {"x": value}).status == "ok"


@pytest.mark.parametrize("value", [nested(30), nested(30, value="x"), {"op": "or", "of": [nested(10)] * 100}])
def test_one_that_would_take_too_long_is_refused_with_the_limit(taking, ran, value):
    result = taking(And | Or | Eq).call("act", {"x": value})
    assert (result.code, ran) == ("invalid_arguments", [])
    assert "250,000" in result.text


def test_recursion_with_only_one_way_down_has_no_such_limit(project):
    spy, value = Spy("act", {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}), {}
    for _ in range(60):
        value = {"next": value}
    assert session_for(project, spy).call("act", value).status == "ok"


@pytest.mark.parametrize(
    ("leaf", "words"),
    [
        ({"value": "x"}, 'value` is not of type "integer".'),
        ({"op": "ne"}, 'op` must be one of "and", "or", "eq".'),
        ({"op": "and"}, "of` is required."),
        ({"day": "2027-02-30"}, "day` is not valid"),
    ],
)
def test_the_complaint_is_about_the_branch_that_was_meant(taking, ran, leaf, words):
    result = taking(And | Or | Eq).call("act", {"x": nested(8, **leaf)})
    assert (result.code, ran) == ("invalid_arguments", [])
    assert result.text.startswith(f"`x{'.of[0]' * 8}.{words}")


@pytest.mark.parametrize(
    "draft", ["http://json-schema.org/draft-07/schema#", "http://json-schema.org/draft-04/schema#"]
)
def test_a_complaint_follows_the_schemas_own_draft_and_odd_names(project, draft):
    properties = {"a/b ~%é": {"type": "array", "items": [{"type": "integer"}]}}
    spy = Spy("act", properties, required=properties, **{"$schema": draft})
    result = session_for(project, spy).call("act", {"a/b ~%é": [True]})
    assert (result.text, spy.calls) == ('`a/b ~%é[0]` is not of type "integer".', [])


@pytest.mark.parametrize("bound", [{"max": 100}, {"total": {"max": 100}}])
@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Card | Bank, {"kind": "card"}),
        (Card | Cash, {"kind": "card", "amount": None}),
        (list[Card | Bank], [{"kind": "card", "amount": 1}, {"kind": "bank"}]),
        (Card | Bank | list[Card | Bank], [{"kind": "bank"}]),
        (Made, {}),
        (Endless, {}),
    ],
)
def test_an_optional_bound_is_not_skipped_by_a_default_that_nothing_checked(taking, ran, annotation, value, bound):
    result = taking(annotation, {"x.amount": bound | {"optional": True}}).call("act", {"x": value})
    assert (result.code, ran) == ("out_of_bounds", [])
    assert result.text.endswith("amount` is required.")


@pytest.mark.parametrize(
    ("annotation", "name", "default"), [(Card, "x.amount", Card(kind="card")), (float, "x", math.inf)]
)
def test_nor_by_the_default_of_a_whole_argument(taking, ran, annotation, name, default):
    session = taking(annotation, {name: {"max": 100, "optional": True}}, default)
    assert (session.call("act").text, ran) == ("`x` is required.", [])
    assert "x-unstated" not in str(session.tools())


@pytest.mark.parametrize("value", [{"kind": "cash"}, {"kind": "card", "amount": 100}])
def test_a_branch_with_no_such_default_may_still_leave_it_out(taking, value):
    assert taking(Card | Cash, {"x.amount": {"max": 100, "optional": True}}).call("act", {"x": value}).status == "ok"


OPEN = ConfigDict(extra="allow", populate_by_name=True)


class Aliased(BaseModel):
    model_config = OPEN
    amount: int | None = Field(None, validation_alias=AliasChoices("Amount", "sum"))


@dataclass(config=OPEN)
class AliasedData:
    amount: int | None = Field(None, validation_alias=AliasChoices("Amount", "sum"))


@pytest.mark.parametrize("annotation", [Aliased, AliasedData])
@pytest.mark.parametrize("name", ["amount", "sum"])
def test_a_fields_other_names_do_not_dodge_its_bound(taking, ran, annotation, name):
    session = taking(annotation, {"x.Amount": {"max": 100, "optional": True}})
    result = session.call("act", {"x": {name: 900}})
    assert (result.code, ran) == ("invalid_arguments", [])
    assert f"`x.{name}`" in result.text
    assert session.call("act", {"x": {"Amount": 9, "note": "n"}}).status == "ok"


def test_a_schema_that_refers_to_itself_loads_and_is_advertised_at_a_modest_size(project):
    schema = {"type": "object", "properties": {f"p{n}": {"$ref": "#"} for n in range(100)}}
    tool = Tool("act", schema, lambda _: {}, output_schema=schema)
    [listed] = session_for(project, tool, result={"max_bytes": 1000}).tools()
    assert listed.output_schema["properties"].keys() == schema["properties"].keys()
    assert len(str(listed.output_schema)) < 10 * len(str(schema))
