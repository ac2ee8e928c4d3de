"""Absent, null and default values, and what else happens to arguments before they are checked."""

import pytest

from tests.rules.trial import NUMBER, TEXT, Trial, object_of

NULLABLE = {"type": ["number", "null"]}
BOUNDED = {"n": {"max": 5}}
OPTIONAL = {"n": {"max": 5, "optional": True}}


@pytest.mark.parametrize("schema", [NUMBER, NULLABLE, {**NULLABLE, "default": None}, {}])
@pytest.mark.parametrize("arguments", [{}, {"n": None}])
def test_leaving_out_a_bounded_argument_or_sending_null_does_not_skip_the_bound(project, schema, arguments):
    trial = Trial(project, {"n": schema}, BOUNDED)
    trial.refuses(**arguments)
    assert trial.schema["required"] == ["n"]


@pytest.mark.parametrize("schema", [NUMBER, {**NULLABLE, "default": None}])
def test_an_optional_argument_may_be_absent_or_null_but_not_out_of_bounds(project, schema):
    trial = Trial(project, {"n": schema}, OPTIONAL)
    assert trial.runs() == trial.runs(n=None) == {}
    trial.refuses(n=6)
    assert "required" not in trial.schema


def test_a_null_that_could_mean_something_to_the_tool_fails_the_bound(project):
    assert "leave it out" in Trial(project, {"n": NULLABLE}, OPTIONAL).refuses(n=None)


def test_optional_does_not_let_empty_text_past(project):
    Trial(project, {"x": TEXT}, {"x": {"matches": ".*", "optional": True}}).refuses(x="")


def test_with_no_bound_a_null_is_kept_only_if_the_schema_allows_it_and_none_is_added(project):
    trial = Trial(project, {"a": NUMBER, "b": NULLABLE, "c": {**NULLABLE, "default": None}}, {})
    assert trial.runs(a=None, b=None) == {"b": None}


@pytest.mark.parametrize("args", [BOUNDED, OPTIONAL])
@pytest.mark.parametrize("arguments", [{}, {"n": None}])
def test_a_default_is_checked_like_any_value(project, args, arguments):
    Trial(project, {"n": {**NUMBER, "default": 500}}, args).refuses(**arguments)
    assert Trial(project, {"n": {**NUMBER, "default": 3}}, args).runs(**arguments) == {"n": 3}


def test_a_default_inside_a_default_is_checked_too(project):
    options = {**object_of(n={**NUMBER, "default": 500}), "default": {}}
    trial = Trial(project, {"options": options}, {"options.n": {"max": 5, "optional": True}})
    trial.refuses(options={})
    trial.refuses()


def test_the_policys_default_replaces_the_tools(project):
    assert Trial(project, {"n": {**NUMBER, "default": 500}}, {"n": {"max": 5, "default": 2}}).runs() == {"n": 2}


def test_the_policy_can_give_a_type_to_an_argument_that_has_none(project):
    assert Trial(project, {"n": {}}, {"n": {"max": 5, "type": "integer"}}).runs(n="4") == {"n": 4}


def test_digits_stay_text_where_the_schema_takes_text(project):
    trial = Trial(project, {"a": TEXT, "b": {"type": ["string", "number"]}, "c": "integer"}, {})
    assert repr(trial.runs(a="20", b="20", c=20.0)) == repr({"a": "20", "b": "20", "c": 20})


@pytest.mark.parametrize("extra", [{"N": 9}, {"n ": 9}, {"confirm": True}, {"options": {"force": True}}])
def test_an_argument_that_the_schema_does_not_name_is_refused(project, extra):
    Trial(project, {"n": NUMBER, "options": object_of(a=TEXT)}, BOUNDED).refuses("invalid_arguments", n=1, **extra)


def test_the_tool_gets_a_copy_that_the_sender_can_no_longer_change(project):
    sent = [1]
    given = Trial(project, {"x": {}}, {"x": {"each": {"max": 5}}}).runs(x=sent)
    sent.append(99)
    assert given == {"x": [1]}
