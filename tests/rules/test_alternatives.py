from tests.rules.trial import NUMBER, TEXT, Trial

SCHEMA = {"currency": TEXT, "amount": NUMBER}
EITHER = [
    {"currency": {"one_of": ["EUR"]}, "amount": {"max": 100}},
    {"currency": {"one_of": ["JPY"]}, "amount": {"max": 15000}},
]


def test_one_alternative_must_match_whole(project):
    trial = Trial(project, SCHEMA, EITHER)
    trial.runs(currency="EUR", amount=100)
    trial.runs(currency="JPY", amount=15000)
    trial.refuses(amount=1)
    text = trial.refuses(currency="EUR", amount=15000)
    assert "at most 100" in text
    assert "JPY" in text


def test_one_alternatives_bind_does_not_leak_into_another(project):
    args = [{"currency": {"bind": "JPY"}, "amount": {"max": 15000}}, EITHER[0]]
    trial = Trial(project, SCHEMA, args)
    assert trial.runs(amount=15000) == {"currency": "JPY", "amount": 15000}
    assert trial.runs(currency="EUR", amount=5) == {"currency": "EUR", "amount": 5}
    trial.refuses(currency="EUR", amount=15000)


def test_a_path_is_made_real_only_by_the_alternative_that_takes_it_for_one(project):
    trial = Trial(project, {"source": TEXT}, [{"source": {"under": ["docs"]}}, {"source": {"hosts": ["a.example"]}}])
    assert trial.runs(source="https://a.example/x") == {"source": "https://a.example/x"}
    assert trial.runs(source="docs/x") == {"source": str(project.folder / "docs/x")}
