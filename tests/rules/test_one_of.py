import pytest

from tests.rules.trial import TEXT, Trial


@pytest.mark.parametrize("value", ["open", "café", 1, 2.5, False])
def test_a_listed_value_passes(project, value):
    assert Trial(project, {"x": {}}, {"x": {"one_of": ["open", "café", 1, 2.5, False]}}).runs(x=value) == {"x": value}


@pytest.mark.parametrize(
    "value", ["Open", "open ", "open\n", "ope", "\u043epen", "open,closed", ["open"], {"open": 1}, "1", True, 0, ""]
)
def test_a_value_that_only_resembles_a_listed_one_is_refused(project, value):
    Trial(project, {"x": {}}, {"x": {"one_of": ["open", 1, False]}}).refuses(x=value)


def test_an_empty_list_allows_nothing(project):
    Trial(project, {"x": TEXT}, {"x": {"one_of": []}}).refuses(x="open")


def test_the_model_is_told_the_choices_before_and_after(project):
    trial = Trial(project, {"x": {"enum": ["open", "closed", "gone"]}}, {"x": {"one_of": ["open", "closed"]}})
    assert trial.schema["properties"]["x"]["enum"] == ["open", "closed"]
    assert '"open", "closed"' in trial.refuses(x="gone")


@pytest.mark.parametrize("teams", [["red", "blue"], ("red",), {"red"}, {"red": "re"}, "red"])
def test_a_callers_value_gives_the_choices(project, teams):
    trial = Trial(project, {"x": TEXT}, {"x": {"one_of": "caller.teams"}}, caller={"attrs": {"teams": teams}})
    trial.runs(x="red")
    for value in ("re", "r", "caller.teams"):
        trial.refuses(x=value)


@pytest.mark.parametrize("attrs", [{}, {"teams": None}, {"teams": ""}, {"teams": []}, {"teams": [None, ""]}])
def test_a_callers_missing_value_matches_nothing(project, attrs):
    trial = Trial(project, {"x": {}}, {"x": {"one_of": "caller.teams"}}, caller={"attrs": attrs})
    for value in ("None", "", None, 0, False):
        trial.refuses(x=value)


def test_a_callers_id_compares_as_exact_text(project):
    trial = Trial(project, {"x": {}}, {"x": {"one_of": ["all", "caller.id"]}}, caller={"id": 1})
    for value in (1, "1", "all"):
        trial.runs(x=value)
    for value in ("01", "1.0", True):
        trial.refuses(x=value)
