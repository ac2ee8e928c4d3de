"""A function's annotations are its schema, and it is handed the types that it asks for."""

import json
import math
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from functools import partial, update_wrapper
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from leastwise import PolicyError
from tests.library.setups import session_for


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Line:
    sku: str
    price: Decimal = Decimal("0.1")
    tags: list[str] = field(default_factory=list)


class Parcel(BaseModel):
    model_config = ConfigDict(strict=True)
    due: date
    weight: int = Field(1, gt=0, alias="grams")

    @field_validator("due")
    @classmethod
    def on_a_weekday(cls, due):
        if due.weekday() > 4:
            raise ValueError("internal detail")
        return due


class Login(BaseModel):
    password: SecretStr = SecretStr("hunter2")


def taking(annotation, *default):
    """A tool of one parameter, and the list of what it was given."""
    given = []

    def take(value):
        given.append(value)

    take.__annotations__, take.__defaults__ = {"value": annotation}, default
    return take, given


@pytest.mark.parametrize(
    ("annotation", "sent", "expected"),
    [
        (str, "20", "20"),
        (int, "20", 20),
        (int, 20.0, 20),
        (int, 2**53 + 1, 2**53 + 1),
        (float, 2, 2.0),
        (bool, False, False),
        (int | str, "20", "20"),
        (int | None, None, None),
        (Literal["a", "b"], "b", "b"),
        (Colour, "red", Colour.RED),
        (Colour, Colour.RED, Colour.RED),
        (Decimal, 0.1, Decimal("0.1")),
        (Decimal, "19.99", Decimal("19.99")),
        (date, "2028-02-29", date(2028, 2, 29)),
        (datetime, "2027-01-05T10:00:00Z", datetime(2027, 1, 5, 10, tzinfo=UTC)),
        (UUID, str(UUID(int=7)), UUID(int=7)),
        (tuple[int, str], [1, "a"], (1, "a")),
        (set[Colour], ["red"], {Colour.RED}),
        (dict[str, int], {"a": "1"}, {"a": 1}),
        (list[Line], [{"sku": "a"}], [Line("a")]),
        (Parcel, {"due": "2027-01-05", "grams": 5}, Parcel(due=date(2027, 1, 5), grams=5)),
        (Any, {"a": [None]}, {"a": [None]}),
    ],
    ids=repr,
)
def test_an_argument_arrives_as_the_annotated_type(project, annotation, sent, expected):
    tool, given = taking(annotation)
    assert session_for(project, tool).call("take", {"value": sent}).status == "ok"
    assert [(type(value), value) for value in given] == [(type(expected), expected)]


@pytest.mark.parametrize(
    ("annotation", "sent", "place"),
    [
        (str, 20, "value"),
        (str, None, "value"),
        (int, True, "value"),
        (int, 1.5, "value"),
        (bool, "yes", "value"),
        (Literal["a", "b"], "c", "value"),
        (Colour, "RED", "value"),
        (Decimal, "NaN", "value"),
        (date, "2027-02-29", "value"),
        (Annotated[int, Field(le=5)], 6, "value"),
        (Line, {}, "value.sku"),
        (list[Line], [{"sku": "a", "colour": "red"}], "value[0].colour"),
        (Parcel, {"due": "2027-01-05", "grams": 0}, "value.grams"),
        (Parcel, {"due": "2027-01-09"}, "value.due"),
    ],
    ids=repr,
)
def test_an_argument_that_its_type_rejects_is_refused_by_name(project, annotation, sent, place):
    tool, given = taking(annotation)
    result = session_for(project, tool).call("take", {"value": sent})
    assert (result.code, given) == ("invalid_arguments", [])
    assert f"`{place}`" in result.text
    assert "internal detail" not in result.text


@pytest.mark.parametrize(
    ("annotation", "default"),
    [
        (int, 5),
        (str | None, None),
        (str, None),
        (Colour, Colour.BLUE),
        (date, date(2027, 1, 5)),
        (Decimal, Decimal("0.1")),
        (Decimal, Decimal("12345678901234567890.12")),
        (list[Decimal], [Decimal("1.5")]),
        (tuple[str, ...], ("a",)),
        (float, math.inf),
        (bytes, b"\xff"),
        (Line, Line("a")),
        (SecretStr, SecretStr("hunter2")),
        (Any, date(2027, 1, 5)),
        (Any, ("a",)),
        pytest.param(Any, object(), id="sentinel"),
    ],
    ids=repr,
)
def test_an_argument_that_is_left_out_is_the_functions_own_default(project, annotation, default):
    tool, given = taking(annotation, default)
    session = session_for(project, tool)
    assert session.call("take").status == "ok"
    assert [(type(value), value) for value in given] == [(type(default), default)]
    json.dumps(session.tools()[0].input_schema, allow_nan=False)


def test_a_field_that_is_left_out_is_its_models_own_default(project):
    tool, given = taking(Login)
    session_for(project, tool).call("take", {"value": {}})
    assert given == [Login()]


@pytest.mark.parametrize(
    ("annotation", "default"), [(int, 500), (Decimal, Decimal(500)), (Decimal, Decimal("500.000000000000000001"))]
)
def test_a_default_cannot_skip_a_bound(project, annotation, default):
    tool, given = taking(annotation, default)
    assert session_for(project, tool, args={"value": {"max": 100}}).call("take").code == "out_of_bounds"
    assert given == []


def test_null_for_a_parameter_that_cannot_be_null_means_its_default(project):
    tool, given = taking(int, 5)
    session_for(project, tool).call("take", {"value": None})
    assert given == [5]


def test_one_call_cannot_change_the_default_of_the_next(project):
    def add(items: list[int] = []):  # noqa: B006
        items.append(1)
        return items

    session = session_for(project, add)
    assert [session.call("add").data for _ in range(2)] == [[1], [1]]


class Till:
    def __init__(self, total):
        self.total = total

    def add(self, amount: int, *, times: int = 1):
        """Add to the total."""
        return self.total + amount * times


def test_a_method_is_a_tool_without_its_self(project, call):
    session = session_for(project, Till(10).add)
    [listed] = session.tools()
    assert (listed.description, list(listed.input_schema["properties"])) == ("Add to the total.", ["amount", "times"])
    assert call(session, "add", {"amount": 2, "times": 3}).data == 16


def test_what_a_partial_fixes_is_neither_shown_nor_open_to_the_model(project):
    given = []

    def search(client, words: str, tenant: str):
        given.append((client, words, tenant))

    session = session_for(project, update_wrapper(partial(search, "client", tenant="acme"), search))
    assert list(session.tools()[0].input_schema["properties"]) == ["words"]
    assert session.call("search", {"words": "a", "tenant": "other"}).code == "invalid_arguments"
    assert session.call("search", {"words": "b"}).status == "ok"
    assert given == [("client", "b", "acme")]


def by_position(value, /): ...
def any_number(*values): ...
def any_names(**values): ...
def of_no_json_type(till: Till): ...
def of_an_unknown_type(value: Unknown): ...  # noqa: F821
def of_a_missing_attribute(value: math.Missing): ...
def of_prose(value: "the id"): ...  # noqa: F722


def yielding():
    yield 1


async def streaming():
    yield 1


@pytest.mark.parametrize(
    "function",
    [
        by_position,
        any_number,
        any_names,
        of_no_json_type,
        of_an_unknown_type,
        of_a_missing_attribute,
        of_prose,
        yielding,
        streaming,
    ],
)
def test_a_function_that_cannot_be_described_is_a_fault_at_load(project, function):
    with pytest.raises(PolicyError, match=f"`{function.__name__}` cannot be a tool"):
        session_for(project, function)


@pytest.mark.parametrize("annotation", [Till, "Unknown", "math.Missing", "a number"], ids=repr)
def test_a_result_needs_no_usable_annotation(project, annotation):
    def count():
        return 3

    count.__annotations__["return"] = annotation
    assert session_for(project, count).call("count").data == 3
