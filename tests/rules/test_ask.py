import pytest

from tests.rules.trial import NUMBER, TEXT, Trial

SMALL = {"unless": {"amount": {"max": 100}}}


@pytest.mark.parametrize("keys", [{"ask": True}, {"ask": {}}, {"ask": {"approvers": ["user"]}}, {"effect": "delete"}])
def test_a_call_that_asks_does_not_run(project, keys):
    Trial(project, {"confirm": "boolean"}, {}, **keys).asks(confirm=True)


def test_a_delete_runs_unasked_only_if_the_policy_says_so(project):
    Trial(project, {}, {}, effect="delete", ask=False).runs()


def test_unless_spares_a_call_within_its_bounds_and_args_still_refuses(project):
    trial = Trial(project, {"amount": NUMBER}, {"amount": {"max": 1000}}, ask=SMALL)
    trial.runs(amount=100)
    trial.asks(amount=100.01)
    trial.asks(amount="500")
    trial.refuses(amount=1001)


@pytest.mark.parametrize("arguments", [{}, {"amount": None}, {"amount": "5"}, {"amount": [5]}, {"amount": True}])
def test_a_missing_value_or_one_of_another_type_never_satisfies_unless(project, arguments):
    Trial(project, {"amount": {}}, {}, ask=SMALL).asks(**arguments)


@pytest.mark.parametrize(
    ("rule", "empty"),
    [({"max_length": 5}, ""), ({"each": {"max": 5}}, []), ({"total": {"max": 5}}, []), ({"fields": {"a": {}}}, {})],
)
def test_nor_does_an_empty_one(project, rule, empty):
    Trial(project, {"x": {}}, {}, ask={"unless": {"x": rule}}).asks(x=empty)


def test_unless_sees_the_default(project):
    Trial(project, {"amount": {**NUMBER, "default": 500}}, {}, ask=SMALL).asks()


def test_one_alternative_of_unless_must_match_whole(project):
    unless = [{"amount": {"max": 100}, "to": {"domains": ["example.com"]}}, {"amount": {"max": 1}}]
    trial = Trial(project, {"amount": NUMBER, "to": TEXT}, {}, ask={"unless": unless})
    trial.runs(amount=100, to="a@example.com")
    trial.runs(amount=1, to="a@other.test")
    trial.asks(amount=100, to="a@other.test")


def test_unless_judges_the_real_path(project):
    trial = Trial(project, {"path": TEXT}, {"path": {"under": ["ws"]}}, ask={"unless": {"path": {"under": ["ws/tmp"]}}})
    trial.runs(path="ws/tmp/a")
    trial.asks(path="ws/tmp/../a")


def test_unless_may_read_a_record_and_nobody_is_asked_about_a_strangers(project):
    orders = {"draft": {"owner": "c1", "status": "draft"}, "bare": {"owner": "c1"}, "theirs": {"owner": "c2"}}
    trial = Trial(
        project,
        {"order_id": TEXT},
        {"order_id": {"record": "order", "optional": True}},
        ask={"unless": {"order.status": {"one_of": ["draft"]}}},
        records={"order": {"belongs": {"owner": "caller.id"}}},
        loaders={"order": orders.get},
    )
    trial.runs(order_id="draft")
    trial.asks(order_id="bare")
    trial.asks()
    trial.refuses("not_yours", order_id="theirs")


def test_a_roles_unless_cannot_lift_the_tools_ask(project):
    roles = {"user": {"tools": ["act"], "narrow": {"act": {"ask": {"unless": {"amount": {"max": 1000}}}}}}}
    Trial(project, {"amount": NUMBER}, {}, ask=SMALL, roles=roles).asks(amount=500)
