import asyncio
from types import SimpleNamespace
from uuid import UUID

import pytest

from leastwise import Caller, Tool, ToolError
from tests.rules.trial import NUMBER, TEXT, Trial, list_of, object_of
from tests.support.spies import Spy

ORDERS = {
    "mine": {"owner": "c1", "total": "19.99", "cards": {"visa": 1}},
    "small": {"owner": "c1", "total": 5},
    "unpriced": {"owner": "c1"},
    "theirs": {"owner": "c2", "total": 5},
}
OWN = {"order_id": {"record": "order"}}


def orders(project, load=ORDERS.get, belongs=None, *, schema=None, args=OWN, caller=None, **keys):
    records = {"order": {"belongs": belongs or {"owner": "caller.id"}, **keys}}
    return Trial(project, schema or {"order_id": {}}, args, records=records, loaders={"order": load}, caller=caller)


def test_someone_elses_record_is_refused_in_the_words_for_one_that_does_not_exist(project):
    trial = orders(project)
    trial.runs(order_id="mine")
    assert trial.refuses("not_yours", order_id="theirs") == trial.refuses("not_yours", order_id="absent")


@pytest.mark.parametrize("order_id", [["mine"], {"$ne": ""}, True, 1.5, "", None])
def test_what_is_not_an_id_never_reaches_the_loader(project, order_id):
    asked = []
    orders(project, asked.append).refuses(order_id=order_id)
    assert asked == []


@pytest.mark.parametrize(
    ("caller", "owner"),
    [("c1", "c1"), ("7", 7), (7, "7"), (str(UUID(int=1)), UUID(int=1)), ("c1", ["c2", "c1"])],
)
@pytest.mark.parametrize("form", [dict, SimpleNamespace])
def test_an_owner_is_recognised_in_any_honest_form(project, form, caller, owner):
    orders(project, lambda _: form(owner=owner), caller={"id": caller}).runs(order_id="x")


@pytest.mark.parametrize(
    ("caller", "owner"),
    [("c1", "C1"), ("c1", "c11"), ("c1", "c1 "), ("07", 7), ("1", True), ("7", 7.0), ("None", None), ("c1", [])],
)
def test_an_owner_that_only_resembles_the_caller_is_not(project, caller, owner):
    orders(project, lambda _: {"owner": owner}, caller={"id": caller}).refuses("not_yours", order_id="x")


@pytest.mark.parametrize("nothing", [None, "", [], [None]])
def test_two_missing_values_are_not_a_match(project, nothing):
    trial = orders(project, lambda _: {"team": nothing}, {"team": "caller.team"}, caller={"attrs": {"team": nothing}})
    trial.refuses("not_yours", order_id="x")


@pytest.mark.parametrize(
    ("record", "is_mine"),
    [
        ({"owner": {"id": "c1"}, "tenant": "acme"}, True),
        ({"public": True}, True),
        ({"owner": {"id": "c1"}, "tenant": "other"}, False),
        ({"tenant": "acme", "public": 1}, False),
    ],
)
def test_one_alternative_of_belongs_must_hold_whole(project, record, is_mine):
    belongs = [{"owner.id": "caller.id", "tenant": "caller.tenant"}, {"public": True}]
    trial = orders(project, lambda _: record, belongs, caller={"tenant": "acme"})
    trial.runs(order_id="x") if is_mine else trial.refuses("not_yours", order_id="x")


@pytest.mark.parametrize("reply", [None, {}, True, "c1", [{"owner": "c1"}], KeyError("x")])
def test_a_reply_that_is_no_record_is_not_yours(project, reply):
    orders(project, lambda _: reply).refuses("not_yours", order_id="x")


def crash(_):
    raise KeyError("the password is hunter2")


async def hang(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(("load", "cause"), [(crash, "KeyError"), (hang, "no answer")])
def test_a_failed_lookup_refuses_and_only_the_operator_can_tell(project, load, cause):
    usual = orders(project).refuses("not_yours", order_id="absent")
    trial = orders(project, load, **({"timeout": "20ms"} if load is hang else {}))
    assert trial.refuses("check_failed", order_id="mine") == usual
    assert cause in trial.session.decide("act", {"order_id": "mine"}).cause


def test_a_change_of_owner_counts_at_once(project):
    order = {"owner": "c1"}
    trial = orders(project, lambda _: dict(order))
    trial.runs(order_id="x")
    order["owner"] = "c2"
    trial.refuses("not_yours", order_id="x")


def test_every_id_inside_a_list_is_checked(project):
    trial = orders(project, schema={"lines": list_of(object_of(id=TEXT))}, args={"lines.id": {"record": "order"}})
    trial.runs(lines=[{"id": "mine"}, {"id": "small"}])
    trial.refuses("not_yours", lines=[{"id": "mine"}, {"id": "theirs"}])
    trial.refuses(lines=[{"id": "mine"}, {}])


def test_a_bound_may_read_the_record_and_tells_nothing_of_it(project):
    args = {**OWN, "amount": {"max": "order.total"}, "card": {"one_of": "order.cards", "optional": True}}
    trial = orders(project, schema={"order_id": TEXT, "amount": NUMBER, "card": TEXT}, args=args)
    trial.runs(order_id="mine", amount=19.99, card="visa")
    assert "19.99" not in trial.refuses(order_id="mine", amount=20)
    assert "visa" not in trial.refuses(order_id="mine", amount=1, card="amex")
    trial.refuses(order_id="unpriced", amount=0)
    assert len({trial.refuses("not_yours", order_id="theirs", amount=amount) for amount in (1, 100)}) == 1


def test_a_bound_must_hold_for_every_record_that_the_call_names(project):
    args = {"ids": {"each": {"record": "order"}}, "amount": {"max": "order.total"}}
    trial = orders(project, schema={"ids": list_of(TEXT), "amount": NUMBER}, args=args)
    trial.runs(ids=["mine", "small"], amount=5)
    trial.refuses(ids=["mine", "small"], amount=6)


def test_a_loading_tool_need_not_be_held_and_runs_without_its_own_rules(project):
    def load(arguments):
        if arguments["key"] not in ORDERS:
            raise ToolError("no such order")
        return ORDERS[arguments["key"]]

    policy = {
        "records": {"order": {"load": {"tool": "get", "arg": "key"}, "belongs": {"owner": "caller.id"}}},
        "tools": {
            "get": {"effect": "read", "args": {"key": {"one_of": []}}, "result": {"fields": ["total"]}},
            "close": {"effect": "write", "args": OWN},
        },
        "roles": {"user": {"tools": ["close"]}},
    }
    close = Spy("close", {"order_id": TEXT})
    session = project.guard(policy, tools=[close, Tool("get", object_of(key=TEXT), load)]).session(
        Caller("c1", ["user"])
    )

    codes = [session.call("close", {"order_id": key}).code for key in ("mine", "theirs", "absent")]

    assert codes == [None, "not_yours", "not_yours"]
    assert close.calls == [{"order_id": "mine"}]
    assert session.held == ["close"]
