from decimal import Decimal

import pytest

from tests.rules.trial import NUMBER, Trial

RULE = {"n": {"min": 0.01, "max": 100}}


@pytest.mark.parametrize(("sent", "given"), [(0.01, 0.01), (100, 100), (100.0, 100), ("20", 20), ("1e2", 100)])
def test_the_limits_are_inclusive_and_the_tool_gets_the_number_that_was_checked(project, sent, given):
    assert Trial(project, {"n": NUMBER}, RULE).runs(n=sent) == {"n": given}


@pytest.mark.parametrize("value", [100.00000000000001, 0.009999, 0, -0.0, -50, "101", "1e3", 10**30])
def test_a_number_outside_is_refused_with_the_limit(project, value):
    text = Trial(project, {"n": NUMBER}, RULE).refuses(n=value)
    assert text in ("`n` must be at most 100.", "`n` must be at least 0.01.")


@pytest.mark.parametrize(
    "value", [float("nan"), float("inf"), 10**400, "NaN", "1e999", "1,000", "5 ", "$5", "0x5", "\u0665", True, [5]]
)
def test_what_is_not_a_finite_number_is_refused(project, value):
    Trial(project, {"n": NUMBER}, RULE).refuses("invalid_arguments", n=value)


@pytest.mark.parametrize("value", ["5", True, [5], {"n": 5}, None])
def test_a_loose_schema_does_not_let_another_type_past_the_bound(project, value):
    Trial(project, {"n": {}}, RULE).refuses(n=value)


def test_a_limit_of_zero_is_a_limit(project):
    trial = Trial(project, {"n": NUMBER}, {"n": {"max": 0}})
    trial.refuses(n=0.01)
    trial.runs(n=0)


def test_large_integers_compare_exactly(project):
    trial = Trial(project, {"n": "integer"}, {"n": {"max": 2**53}})
    trial.runs(n=2**53)
    trial.refuses(n=2**53 + 1)


@pytest.mark.parametrize("limit", [19.99, "19.99", Decimal("19.99")])
def test_a_callers_limit_is_exact_in_any_form(project, limit):
    trial = Trial(project, {"n": NUMBER}, {"n": {"max": "caller.limit"}}, caller={"attrs": {"limit": limit}})
    trial.runs(n=19.99)
    trial.refuses(n=19.991)


@pytest.mark.parametrize("limit", [None, "", "lots", True, [5], float("inf"), float("nan"), Decimal("NaN")])
def test_a_callers_limit_that_is_no_number_allows_nothing(project, limit):
    Trial(project, {"n": NUMBER}, {"n": {"max": "caller.limit"}}, caller={"attrs": {"limit": limit}}).refuses(n=0)


def test_the_schema_shows_the_tighter_of_the_tools_limit_and_the_policys(project):
    shown = Trial(project, {"n": {**NUMBER, "minimum": 1, "maximum": 500}}, RULE).schema["properties"]["n"]
    assert (shown["minimum"], shown["maximum"]) == (1, 100)
