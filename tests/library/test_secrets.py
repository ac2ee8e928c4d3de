"""A `secret` argument reaches its tool, and no refusal, error, log or stored byte."""

import json
import logging
from datetime import date
from typing import Annotated
from urllib.parse import quote

import pytest
from pydantic import AfterValidator, TypeAdapter
from pydantic_core import PydanticCustomError

from leastwise import Caller, ToolError
from leastwise.core.masking import mask_text
from tests.library.setups import OWN_ORDERS, USER, policy_for, session_for
from tests.support.spies import Spy

MARKER = "marker"
SECRET = f'é "{MARKER}"/\n1'
HIDDEN = {"secret": True}


@pytest.fixture
def traces(project, caplog):
    """All that a call left behind, as one text."""
    caplog.set_level(logging.DEBUG)

    def of(result):
        stored = b"".join(path.read_bytes() for path in project.state.parent.iterdir()).decode("latin-1")
        assert "[secret]" in stored
        return f"{result!r} {result.content} {result.data} {caplog.text} {stored}"

    return of


@pytest.mark.parametrize(
    ("rules", "arguments"),
    [
        ({"token": HIDDEN}, {"token": SECRET}),
        ({"token": HIDDEN}, {"token": {"deep": [SECRET]}}),
        ({"token.key": HIDDEN}, {"token": [{"key": SECRET}]}),
        ({"token": {"each": HIDDEN}}, {"token": [SECRET]}),
    ],
)
def test_the_tool_gets_the_secret_and_the_record_does_not(project, traces, rules, arguments):
    spy = Spy("login", {"token": {}})
    assert MARKER not in traces(session_for(project, spy, args=rules).call("login", arguments))
    assert spy.calls == [arguments]


@pytest.mark.parametrize(
    ("tool", "arguments", "rule", "code"),
    [
        ("login", {"token": SECRET}, {"args": {"token": HIDDEN | {"max_length": 3}}}, "out_of_bounds"),
        ("login", {"token": SECRET}, {"ask": True}, "approval_required"),
        ("login", {"token": [SECRET]}, {}, "invalid_arguments"),
        ("login", {"token": SECRET, "tries": SECRET}, {}, "invalid_arguments"),
        ("login", {"tokn": SECRET}, {}, "invalid_arguments"),
        ("logn", {"token": SECRET}, {}, "unknown_tool"),
    ],
)
def test_a_refusal_holds_no_secret(project, traces, call, tool, arguments, rule, code):
    spy = Spy("login", {"token": "string", "tries": "integer"})
    result = call(session_for(project, spy, **{"args": {"token": HIDDEN}} | rule), tool, arguments)
    assert (result.code, spy.calls) == (code, [])
    assert MARKER not in traces(result)


@pytest.mark.parametrize("error", [ValueError, ToolError, TimeoutError])
@pytest.mark.parametrize("spell", [str, repr, ascii, json.dumps, quote, str.encode])
def test_an_exception_that_quotes_the_secret_is_masked(project, traces, error, spell):
    def login(token: str):
        raise error(f"bad token {spell(token)}")

    left = traces(session_for(project, login, args={"token": HIDDEN}).call("login", {"token": SECRET}))
    assert "bad token" in left
    assert MARKER not in left


@pytest.mark.parametrize("parse", [int, TypeAdapter(int).validate_python], ids=["Python", "Pydantic"])
def test_an_exception_that_quotes_only_the_ends_of_a_long_secret_is_masked(project, traces, parse):
    def login(token: str):
        parse(token)

    token = f"{MARKER}{10**300}{MARKER}"
    assert MARKER not in traces(session_for(project, login, args={"token": HIDDEN}).call("login", {"token": token}))


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError, "invalid_arguments"),
        (lambda token: PydanticCustomError("bad_token", token), "invalid_arguments"),
        (KeyError, "check_failed"),
    ],
    ids=["ValueError", "custom", "crash"],
)
def test_a_validator_that_quotes_the_secret_is_not_repeated(project, traces, error, code):
    ran = []

    def reject(token):
        raise error(token)

    def login(token: Annotated[str, AfterValidator(reject)]):
        ran.append(token)

    result = session_for(project, login, args={"token": HIDDEN}).call("login", {"token": SECRET})
    assert (result.code, ran) == (code, [])
    assert MARKER not in traces(result)


def test_a_loader_that_quotes_a_secret_id_is_masked(project, traces):
    spy = Spy("login", {"token": "string"})
    policy = policy_for("login", {"args": {"token": HIDDEN | {"record": "order"}}}, records=OWN_ORDERS)
    session = project.guard(policy, tools=[spy], records={"order": {}.__getitem__}).session(USER)
    result = session.call("login", {"token": SECRET})
    assert (result.code, spy.calls) == ("check_failed", [])
    assert MARKER not in traces(result)


def test_a_decisions_cause_holds_no_secret(project):
    policy = policy_for("login", {"args": {"token": HIDDEN | {"record": "order"}}}, records=OWN_ORDERS)
    guard = project.guard(policy, tools=[Spy("login", {"token": "string"})], records={"order": {}.__getitem__})
    assert MARKER not in repr(guard.session(USER).decide("login", {"token": SECRET}))


def test_a_secret_bound_from_the_caller_is_hidden_from_the_model_too(project, traces):
    def login(token: str):
        raise ToolError(f"{token} has expired")

    guard = project.guard(policy_for("login", {"args": {"token": HIDDEN | {"bind": "caller.key"}}}), tools=[login])
    result = guard.session(Caller("c1", ["user"], attrs={"key": SECRET})).call("login")
    assert result.text == "[secret] has expired"
    assert MARKER not in traces(result)


@pytest.mark.parametrize(
    ("schema", "rule", "value"),
    [
        ({"additionalProperties": {"type": "integer"}}, {}, "x"),
        ({"additionalProperties": {"type": "integer"}}, {}, float("nan")),
        ({"properties": {"user": {}}}, {}, 1),
        ({"patternProperties": {"^a": {}}, "additionalProperties": False}, {}, 1),
        ({"propertyNames": {"maxLength": 2}}, {}, 1),
        ({}, {"fields": {"user": {}}}, 1),
    ],
)
def test_a_refusal_does_not_store_the_keys_of_a_secret_object(project, traces, schema, rule, value):
    spy = Spy("login", {"token": {"type": "object", **schema}})
    result = session_for(project, spy, args={"token": HIDDEN | rule}).call("login", {"token": {MARKER: value}})
    assert (result.status, spy.calls) == ("denied", [])
    assert MARKER not in result.text or rule
    assert MARKER not in traces(session_for(project, spy).call("other"))


@pytest.mark.parametrize("day", ["2027-01-01", "2027-02-30"])
def test_nor_does_an_exception_or_a_functions_own_type(project, traces, day):
    def login(token: dict[str, date]):
        raise ValueError(token)

    session = session_for(project, login, args={"token": HIDDEN})
    assert MARKER not in traces(session.call("login", {"token": {MARKER: day}}))


@pytest.mark.parametrize(
    ("text", "secrets", "masked"),
    [
        ("key", ["e", "s"], "k[secret]y"),
        ("a abcdef z", ["abcd", "cdef"], "a [secret] z"),
        ("a secret", ["[secret]"[i:j] for i in range(8) for j in range(i + 1, 9)], "a [secret]"),
        ("x0123456789abc… y", [f"0123456789ab{end}" for end in ("a!", "cdef", "z")], "x[secret]… y"),
        ("x" * 200_000, [f"s{n}" for n in range(1000)], "[secret]"),
    ],
    ids=["letters of the mask", "overlapping", "parts of the mask", "one start", "too much to search"],
)
def test_masking_substitutes_once_and_again_changes_nothing(text, secrets, masked):
    assert mask_text(text, secrets) == mask_text(masked, secrets) == masked
