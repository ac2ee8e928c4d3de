"""`each`, `fields`, `total` and dotted names."""

import pytest

from tests.rules.trial import NUMBER, TEXT, Trial, list_of, object_of

LINES = {"lines": list_of(object_of(sku=TEXT, amount=NUMBER, discount=NUMBER))}


def test_each_checks_every_item_and_names_the_one_at_fault(project):
    trial = Trial(project, {"x": {}}, {"x": {"each": {"max": 5}}})
    trial.runs(x=[1, 5])
    assert trial.refuses(x=[1, 6]) == "`x[1]` must be at most 5."


@pytest.mark.parametrize("value", [[], [None], [[1]], 1, "[1]", {"0": 1}, None])
def test_each_wants_a_list_with_something_in_it(project, value):
    Trial(project, {"x": {}}, {"x": {"each": {"max": 5}}}).refuses(x=value)


def test_an_optional_list_may_be_empty_or_absent(project):
    trial = Trial(project, {"x": {}}, {"x": {"each": {"max": 5}, "optional": True}})
    trial.runs()
    trial.runs(x=[])
    trial.refuses(x=[6])


FIELDS = {"x": {"fields": {"status": {"one_of": ["closed"]}, "note": {}}}}


@pytest.mark.parametrize("value", [{"status": "closed"}, {"status": "closed", "note": "hi"}])
def test_a_field_with_no_bound_may_be_sent_or_left_out(project, value):
    assert Trial(project, {"x": {}}, FIELDS).runs(x=value) == {"x": value}


@pytest.mark.parametrize(
    "value",
    [
        *({"status": "closed", extra: "c2"} for extra in ("owner", "Status", "note.owner", "")),
        *({"status": "open"}, {"status": None}, {}, [{"status": "closed"}], '{"status": "closed"}'),
    ],
)
def test_fields_refuses_any_other_field_value_or_shape(project, value):
    Trial(project, {"x": {}}, FIELDS).refuses(x=value)


def test_an_unlisted_field_with_a_default_does_not_block_an_honest_call(project):
    schema = {"x": object_of(note=TEXT, force={"type": "boolean", "default": False})}
    trial = Trial(project, schema, {"x": {"fields": {"note": {}}}})
    trial.refuses(x={"force": True})
    trial.runs(x={"note": "hi"})


@pytest.mark.parametrize("value", [{"n": 5}, [{"n": 5}, {"n": 1, "other": 9}], [[{"n": 5}]]])
def test_a_dotted_name_reaches_through_lists(project, value):
    Trial(project, {"x": {}}, {"x.n": {"max": 5}}).runs(x=value)


@pytest.mark.parametrize("value", [{"n": 6}, [{"n": 1}, {"n": 6}], [[{"n": 6}]], [{"n": 1}, {}], {"n": [1]}, [], 1])
def test_a_dotted_name_cannot_be_dodged_by_another_shape(project, value):
    Trial(project, {"x": {}}, {"x.n": {"max": 5}}).refuses(x=value)


def lines(*amounts):
    return [{"amount": amount} for amount in amounts]


@pytest.mark.parametrize(
    "args",
    [
        {"lines.amount": {"total": {"min": 0.1, "max": 0.3}}},
        {"lines": {"each": {"fields": {"amount": {"total": {"min": 0.1, "max": 0.3}}}}}},
    ],
)
def test_total_bounds_the_exact_sum(project, args):
    trial = Trial(project, LINES, args)
    trial.runs(lines=lines(0.1, 0.2))
    trial.runs(lines=lines("0.05", 0.05))
    for refused in (lines(0.2, 0.2), lines(0.3, 1e-30), lines(0.05), lines(100, -99.8), [*lines(0.1), {}], []):
        trial.refuses(lines=refused)


def test_a_negative_amount_counts_only_where_the_rule_gives_a_min(project):
    trial = Trial(project, LINES, {"lines.amount": {"min": -10, "total": {"max": 5}}})
    trial.runs(lines=lines(15, -10))
    trial.refuses(lines=lines(16, -11))


def test_total_sums_a_plain_list_of_numbers(project):
    trial = Trial(project, {"x": {}}, {"x": {"total": {"max": 5}}})
    trial.runs(x=[2, 3])
    for refused in ([3, 3], [[3], [3]], [True], ["1"], [None], 6):
        trial.refuses(x=refused)
