"""Tools written with deferred annotations, `type` aliases, lazy imports and `frozendict`."""

import sys
from typing import Literal

import pytest

from leastwise import PolicyError, Tool
from tests.library.setups import OWN_ORDERS, USER, policy_for, session_for, session_of

type Amount = int
type Speed = Literal["slow", "fast"]
type Several[T] = list[T]


@pytest.fixture
def session_with(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def session(source, **rule):
        project.write("mine.py", source)
        return session_of(project, "mine:run", **rule)

    return session


def test_a_return_type_that_only_a_type_checker_knows_does_not_matter(session_with):
    session = session_with(
        """
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from elsewhere import Receipt

        def run(amount: int) -> Receipt:
            return {"paid": amount}
        """,
        args={"amount": {"max": 5}},
    )
    assert session.call("run", {"amount": "5"}).data == {"paid": 5}
    assert session.call("run", {"amount": 6}).code == "out_of_bounds"


@pytest.mark.parametrize("annotation", ["Receipt", "list[Receipt]", "Receipt | None", "'Receipt'"])
def test_a_parameter_of_an_unknown_type_is_a_fault_that_names_it(session_with, annotation):
    with pytest.raises(PolicyError, match=r"`run` cannot be a tool.*'Receipt' is not defined"):
        session_with(f"def run(receipt: {annotation}): ...")


@pytest.mark.parametrize("signature", ["(amount: {}['limit'])", "(amount: int) -> {}['limit']"])
def test_an_annotation_that_raises_is_a_fault_that_says_why(session_with, signature):
    with pytest.raises(PolicyError, match=r"`run` cannot be a tool.*'limit'"):
        session_with(f"def run{signature}: ...")


@pytest.mark.parametrize("annotation", ["date", "'date'", "Day"])
def test_a_type_may_be_imported_lazily_or_defined_further_down(session_with, annotation):
    session = session_with(
        f"""
        lazy from datetime import date

        def run(day: {annotation}) -> int:
            return day.year

        type Day = date
        """
    )
    assert session.call("run", {"day": "2027-01-05"}).data == 2027
    assert session.call("run", {"day": "2027-02-30"}).code == "invalid_arguments"


def test_a_bound_on_one_use_of_an_alias_is_shown_and_held_there_alone(project):
    given = []

    def ship(fee: Amount, tip: Amount, parcels: Several[Amount], speed: Speed = "slow"):
        given.append((fee, tip, parcels, speed))

    session = session_for(project, ship, args={"fee": {"max": 5}, "parcels": {"each": {"max": 2}}})
    assert session.tools()[0].input_schema["properties"]["fee"]["maximum"] == 5
    usual = {"fee": "5", "tip": 9, "parcels": [2]}
    changes = [{}, {"fee": 6}, {"parcels": [3]}, {"speed": "warp"}]
    codes = [session.call("ship", usual | change).code for change in changes]
    assert codes == [None, "out_of_bounds", "out_of_bounds", "invalid_arguments"]
    assert given == [(5, 9, [2], "slow")]


def test_a_frozendict_serves_wherever_a_dict_does(project):
    orders = {"O-1": frozendict(owner="c1", total=7), "O-2": frozendict(owner="c2", total=8)}
    schema = frozendict(type="object", properties=frozendict(order_id=frozendict(type="string")))
    read = []
    tool = Tool("get", input_schema=schema, run=lambda args: read.append(args) or [orders[args["order_id"]]])
    rule = {"args": {"order_id": {"record": "order"}}, "result": {"fields": ["total"]}}
    guard = project.guard(policy_for("get", rule, records=OWN_ORDERS), tools=[tool], records={"order": orders.get})
    session = guard.session(USER)
    assert session.call("get", frozendict(order_id="O-1")).data == [{"total": 7}]
    assert session.call("get", frozendict(order_id="O-2")).code == "not_yours"
    assert read == [{"order_id": "O-1"}]
