"""Processes that share a store never get more from it than one process would."""

from collections import Counter
from itertools import chain

import pytest

from leastwise import Caller
from tests.store import processes
from tests.store.processes import others, race
from tests.store.till import TEMP

ROUNDS = 5


@pytest.fixture
def eight(till):
    with others(till, 8) as started:
        yield started


def test_eight_processes_racing_on_one_approval_run_it_once(till, eight):
    for amount in range(1, ROUNDS + 1):
        till.approve("refund", amount)
        assert Counter(race(eight, processes.call, "refund", amount)) == {"ok": 1, "approval_required": 7}
    assert till.ran == [("refund", amount) for amount in range(1, ROUNDS + 1)]
    assert till.admitted() == [(*effect, "ok") for effect in till.ran]
    assert len(till.guard.approvals.pending()) == ROUNDS


def test_eight_processes_racing_on_one_budget_never_pass_it(till, eight):
    for number in range(ROUNDS):
        codes = race(eight, processes.call_from_threads, 2, "pay", 30, Caller(number, ["clerk"]))
        assert Counter(chain(*codes)) == {"ok": 3, "over_budget": 13}
    assert till.ran == [("pay", 30)] * 3 * ROUNDS


def test_different_callers_racing_on_a_budget_for_all_never_pass_it(till, eight):
    race(eight, processes.call, "look")
    for number, other in enumerate(eight):
        other.begin(processes.call_from_threads, 2, "tip", 1, Caller(number, ["clerk"]))
    assert Counter(chain(*(other.answer() for other in eight))) == {"ok": 5, "over_budget": 11}
    assert till.ran.count(("tip", 1)) == 5


def test_eight_processes_racing_on_a_grant_get_only_its_uses(till, eight):
    for _ in range(ROUNDS):
        till.guard.session(TEMP).grant("put", ttl="1h", reason="cover", uses=3)
        assert Counter(race(eight, processes.call, "put", 1, TEMP)) == {"ok": 3, "unknown_tool": 5}
    assert till.ran == [("put", 1)] * 3 * ROUNDS


def test_eight_processes_that_find_no_store_make_one_between_them(till, eight):
    assert race(eight, processes.call, "put") == ["ok"] * 8
    assert till.admitted() == [("put", 1, "ok")] * 8


def test_spend_outlives_the_processes_that_raced_for_it(till):
    with others(till, 2) as two:
        codes = race(two, processes.call_from_threads, 5, "pay", 30)
    assert Counter(chain(*codes)) == {"ok": 3, "over_budget": 7}
    assert [till.call("pay", 30), till.call("pay", 10)] == ["over_budget", "ok"]
    assert till.ran == [("pay", 30)] * 3 + [("pay", 10)]


def test_operators_and_calls_at_once_never_deadlock(till):
    with others(till, 3) as three:
        for number in range(10):
            for other, call in zip(three, [("put", 1, TEMP), ("refund", 1), ("pay", 1)], strict=True):
                other.begin(processes.call_from_threads, 3, *call)
            with till.guard.session(TEMP).grant("put", ttl="1h", reason="cover", uses=2):
                till.guard.suspend(caller=f"stranger {number}")
            assert "check_failed" not in list(chain(*(other.answer() for other in three)))
    assert till.admitted() == [("pay", 1, "ok")] * 30


@pytest.mark.parametrize("tool", ["look", "put"])
def test_a_suspension_and_its_end_hold_on_the_very_next_call_in_another_process(till, tool):
    with others(till, 1) as [other]:
        for _ in range(ROUNDS):
            assert [other.do(processes.call, tool) for _ in range(3)] == ["ok"] * 3
            till.guard.suspend(caller="c1")
            assert other.do(processes.call, tool) == "suspended"
            till.guard.resume(caller="c1")
    assert len(till.ran) == 3 * ROUNDS


def test_a_suspension_holds_even_if_whoever_made_it_died_before_telling_the_others(till, monkeypatch):
    monkeypatch.setattr("leastwise.store.sqlite.SQLite.announce_change", lambda _: None)
    with others(till, 1) as [other]:
        assert [other.do(processes.call, "look") for _ in range(3)] == ["ok"] * 3
        till.guard.suspend(everything=True)
        assert [other.do(processes.call, "look") for _ in range(2)] == ["suspended"] * 2
    assert len(till.ran) == 3


def test_a_guard_that_is_forked_works_on_both_sides(till):
    with others(till, 1) as [other]:
        assert other.do(processes.call_here_and_in_a_fork, 10) == (20, 20)
        assert other.do(processes.call, "put") == "ok"
    assert till.admitted() == [("put", 1, "ok")] * 43
