"""A runaway agent cannot fill the disk, and what it did is still on record as a count."""

import time

import pytest

from leastwise import StoreError
from leastwise.core import limits
from leastwise.store import floods
from leastwise.store.sqlite import SQLite
from tests.support.desk import CLERK, NAMESAKE, OTHER_CLERK, Desk, at_once
from tests.support.waiting import eventually


@pytest.fixture
def skip_ahead(monkeypatch):
    skipped = []
    monkeypatch.setattr(floods, "monotonic", lambda: time.monotonic() + sum(skipped))
    return skipped.append


def counts(desk):
    return [(row["caller"], row["refusals"]) for row in desk.on_record("counted")]


def test_past_the_rate_refusals_are_counted_and_other_calls_keep_their_rows(project, each_store, monkeypatch):
    monkeypatch.setattr(limits, "REFUSALS_PER_MINUTE", 3)
    desk = Desk(project)
    for _ in range(5):
        desk.refuses("unknown_tool", "nothing")
    desk.refuses("invalid_arguments", unknown=1)
    desk.runs()
    desk.acting_for(NAMESAKE).refuses("unknown_tool", "nothing")
    desk.restart()
    rows = [(row["tenant"], row["status"]) for row in desk.on_record("call")]
    assert rows == [("acme", "denied")] * 3 + [("acme", "ok"), ("globex", "denied")]
    assert counts(desk) == [("c1", {"unknown_tool": 2, "invalid_arguments": 1})]


def test_counts_are_written_while_the_guard_runs_and_none_is_lost_among_threads(project, monkeypatch):
    monkeypatch.setattr(limits, "REFUSALS_PER_MINUTE", 5)
    monkeypatch.setattr(limits, "COUNTS_WRITTEN_SECONDS", 0.005)
    desk = Desk(project)
    at_once(4, lambda _: [desk.refuses("unknown_tool", "nothing") for _ in range(200)])
    eventually(lambda: sum(codes["unknown_tool"] for _, codes in counts(desk)) == 795)
    assert len(desk.on_record("call")) == 5


def test_the_next_minute_has_rows_again(project, monkeypatch, skip_ahead):
    monkeypatch.setattr(limits, "REFUSALS_PER_MINUTE", 1)
    desk = Desk(project)
    for tool, seconds in [("first", 0), ("second", 60), ("third", 0)]:
        desk.refuses("unknown_tool", tool)
        skip_ahead(seconds)
    assert [row["tool"] for row in desk.on_record("call")] == ["first", "third"]


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_caller_who_has_used_a_days_room_is_refused_until_the_next(project, monkeypatch, skip_ahead, effect):
    monkeypatch.setattr(limits, "AUDIT_BYTES_PER_DAY", 25_000)
    desk = Desk(project, effect=effect)
    for _ in range(3):
        desk.runs(note="x" * 10_000)
    assert "too many calls for one day" in desk.refuses("over_budget").text
    assert len(desk.on_record("call")) == 3
    desk.acting_for(OTHER_CLERK).runs()
    skip_ahead(24 * 3600)
    desk.acting_for(CLERK).runs()


def test_large_refusals_use_that_room_too(project, monkeypatch):
    monkeypatch.setattr(limits, "AUDIT_BYTES_PER_DAY", 25_000)
    desk = Desk(project, args={"amount": {"max": 1}})
    for _ in range(10):
        desk.refuses("out_of_bounds", amount=2, note="x" * 10_000)
    assert len(desk.on_record("call")) == 3


@pytest.mark.parametrize("effect", ["read", "write"])
def test_the_failures_of_a_tool_use_that_room_too(project, monkeypatch, effect):
    def fail():
        """Fail at length."""
        raise RuntimeError("é" * 2_000)

    monkeypatch.setattr(limits, "AUDIT_BYTES_PER_DAY", 30_000)
    policy = {"tools": {"fail": {"effect": effect}}, "roles": {"clerk": {"tools": ["fail"]}}}
    guard = project.guard(policy, tools=[fail])
    assert [guard.session(CLERK).call("fail").code for _ in range(5)] == ["tool_failed"] * 3 + ["over_budget"] * 2
    assert len(list(guard.audit.calls())) == 3


def test_counts_that_the_store_could_not_take_are_written_later(project, monkeypatch):
    def down(*_, **__):
        attempts.append("write")
        raise StoreError("it is down")

    monkeypatch.setattr(limits, "REFUSALS_PER_MINUTE", 0)
    monkeypatch.setattr(limits, "COUNTS_WRITTEN_SECONDS", 0.005)
    desk, attempts = Desk(project), []
    with monkeypatch.context() as outage:
        outage.setattr(SQLite, "write", down)
        desk.refuses("unknown_tool", "nothing")
        eventually(lambda: attempts)
    eventually(lambda: counts(desk) == [("c1", {"unknown_tool": 1})])


def test_a_crowd_of_callers_does_not_make_it_forget_a_heavy_one(project, monkeypatch):
    monkeypatch.setattr(limits, "AUDIT_BYTES_PER_DAY", 5_000)
    monkeypatch.setattr(floods, "_WORTH_REMEMBERING", 1_000)
    monkeypatch.setattr(floods, "_CALLERS_BEFORE_SWEEP", 2)
    desk = Desk(project)
    desk.runs(note="x" * 5_000)
    desk.acting_for(OTHER_CLERK).runs()
    desk.acting_for(NAMESAKE).runs()
    desk.acting_for(CLERK).refuses("over_budget")
