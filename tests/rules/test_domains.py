import pytest

from tests.rules.trial import Trial

RULE = {"to": {"domains": ["example.com", "*.corp.example"]}}


@pytest.mark.parametrize("to", ["a@example.com", "Ann.O'Neil+tag@EXAMPLE.com", "a_b-c@eu.corp.example"])
def test_one_address_in_a_listed_domain_passes_unchanged(project, to):
    assert Trial(project, {"to": {}}, RULE).runs(to=to) == {"to": to}


@pytest.mark.parametrize(
    "to",
    [
        *("a@other.test", "a@example.com.other.test", "a@myexample.com", "a@mail.example.com", "a@corp.example"),
        *("b@other.test,a@example.com", "b@other.test;a@example.com", "b@other.test a@example.com"),
        *("a@example.com\nBcc: b@other.test", "a@example.com\n", "a@example.com <b@other.test>", "A <a@example.com>"),
        *("b@other.test@example.com", '"b@other.test"@example.com', "b%other.test@example.com"),
        *("other.test!b@example.com", "=?utf-8?q?b=40other.test?=@example.com", "a@\u0435xample.com"),
        *("@example.com", "example.com", "", None, ["a@example.com"]),
    ],
)
def test_anything_that_could_reach_another_domain_is_refused(project, to):
    Trial(project, {"to": {}}, RULE).refuses(to=to)


def test_an_empty_list_allows_no_domain(project):
    Trial(project, {"to": {}}, {"to": {"domains": []}}).refuses(to="a@example.com")


def test_a_callers_value_may_give_the_domain(project):
    trial = Trial(project, {"to": {}}, {"to": {"domains": ["caller.tenant"]}}, caller={"tenant": "Acme.example"})
    trial.runs(to="a@acme.example")
    trial.refuses(to="a@example.com")
