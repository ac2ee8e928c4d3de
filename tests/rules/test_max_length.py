import pytest

from tests.rules.trial import TEXT, Trial, list_of

RULE = {"x": {"max_length": 3}}


@pytest.mark.parametrize("value", ["abc", "", "日本語", "😀😀😀", [1, 2, 3], [], ["a long item"]])
def test_characters_and_items_are_counted_up_to_the_limit(project, value):
    assert Trial(project, {"x": {}}, RULE).runs(x=value) == {"x": value}


@pytest.mark.parametrize("value", ["abcd", "abc ", "abc\u200b", [1, 2, 3, 4], 1, {"a": 1}, None])
def test_a_longer_value_or_one_with_no_length_is_refused(project, value):
    Trial(project, {"x": {}}, RULE).refuses(x=value)


@pytest.mark.parametrize("value", ["a", "", []])
def test_a_length_of_zero_allows_nothing(project, value):
    Trial(project, {"x": {}}, {"x": {"max_length": 0}}).refuses(x=value)


@pytest.mark.parametrize(("schema", "keyword"), [(TEXT, "maxLength"), (list_of(TEXT), "maxItems")])
def test_the_schema_shows_the_limit(project, schema, keyword):
    assert Trial(project, {"x": schema}, RULE).schema["properties"]["x"][keyword] == 3
