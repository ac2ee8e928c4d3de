import pytest

from tests.rules.trial import Trial


@pytest.mark.parametrize(
    ("pattern", "honest", "near_misses"),
    [
        (r"O-\d+", "O-1007", ["xO-1", "O-1x", "O-1\n", "\nO-1", "o-1", "O-\u0661", "O-", ["O-1"]]),
        ("main|dev", "dev", ["main2", "mydev", "main|dev"]),
        ("^main$", "main", ["main\n", "x\nmain"]),
        (r"\w+", "a_1", ["é", "a b", "a-1"]),
        (r"[\w.\-]+", "a.b-c", ["a/b", "é", "a,b"]),
        (r"\S+", "é/", ["a b", "a\u00a0b", "a\tb"]),
        (".+", "any thing 😀", ["a\nb", "a\rb", "a\u2028b"]),
        (r"[\s\S]{1,3}", "a\nb", ["a\nbc"]),
        (r"a\.b\-c\@", "a.b-c@", ["axb-c@"]),
        (r"\\d", r"\d", ["1", "\\1"]),
        (r"(?:caf\u00e9|\x41)+?", "caféA", ["cafe"]),
        ("[0-9]*", "12", ["", 12, None]),
    ],
)
def test_a_pattern_must_match_the_whole_value(project, pattern, honest, near_misses):
    trial = Trial(project, {"x": {}}, {"x": {"matches": pattern}})
    trial.runs(x=honest)
    for value in near_misses:
        trial.refuses(x=value)


@pytest.mark.parametrize("pattern", ["(a+)+", "(a|aa)*", "(.*a){20}"])
def test_a_pattern_that_would_backtrack_for_ever_still_gives_its_answer(project, pattern):
    trial = Trial(project, {"x": "string"}, {"x": {"matches": pattern}})
    trial.refuses(x="a" * 50_000 + "!")
    trial.runs(x="a" * 50_000)


def test_the_schema_shows_the_pattern_anchored(project):
    trial = Trial(project, {"x": "string"}, {"x": {"matches": "main|dev"}})
    assert trial.schema["properties"]["x"]["pattern"] == "^(?:main|dev)$"
