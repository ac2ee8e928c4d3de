"""A prune leaves a record that verifies, says who made it, and hides no cut."""

import json

import pytest

from leastwise import StoreError
from leastwise.store import pruning
from tests.audit.by_hand import cut_end, cut_front, edit_call, rows_in
from tests.audit.shop import numbers

pytestmark = pytest.mark.usefixtures("small_pages")


@pytest.fixture
def aged(shop, clock):
    """Calls 1 to 4 are ten days old, and 5 and 6 are new."""
    clock.advance(days=-10)
    shop.notes(1, 2, 3, 4)
    clock.advance(days=10)
    shop.notes(5, 6)
    return shop


def id_of(shop, n):
    return next(call["id"] for call in shop.audit.calls() if call["arguments"]["n"] == n)


def test_old_rows_go_and_the_rest_verifies_against_the_head_from_before(aged):
    head = aged.audit.head()
    done = aged.audit.prune("7d", by="ana")
    found = aged.audit.verify(head)
    assert (done.rows, found.pruned, found.rows, rows_in(aged.project, "audit")) == (8, 8, 5, 5)
    assert (found.ok, found.head, found.last_prune["by"]) == (True, done.head, "ana")
    assert (found.pruned_since_head, aged.audit.verify(done.head).pruned_since_head) == (True, False)
    assert numbers(aged.audit.entries()) == [5, 6]


def test_the_command_names_its_operator_and_verify_tells_of_it(aged):
    head = aged.run("head").stdout
    done = aged.project.run("audit", "prune", "--before", "7d", "--head", head, env={"LOGNAME": "ana"})
    assert done.stdout.startswith("Pruned 8 audit rows")
    assert "pruned 8 rows from before" in " ".join(aged.run("list", "--last", 1).stdout.split())
    verified = aged.run("verify", "--head", head)
    assert verified.returncode == 0
    assert "Last pruned by ana" in verified.stdout
    assert "after the given head" in verified.stdout


def test_a_dry_run_counts_what_the_archive_holds_and_changes_nothing(aged):
    head = aged.audit.head()
    assert json.loads(aged.run("prune", "--before", "7d", "--dry-run", "--json").stdout)["rows"] == 8
    assert len(list(aged.audit.raw(until="7d"))) == 8
    assert (aged.audit.head(), rows_in(aged.project, "audit")) == (head, 12)


def test_calls_go_on_after_every_row_was_pruned_time_and_again(aged, clock):
    for n in (7, 8, 9):
        head = aged.audit.head()
        clock.advance(days=1)
        aged.audit.prune("1h")
        assert (aged.call("note", n).status, numbers(aged.audit.entries())) == ("ok", [n])
        assert aged.audit.verify(head).ok


def test_a_prune_of_nothing_does_not_stand_in_for_the_one_that_took_the_rows(aged):
    aged.run("prune", "--before", "7d", "--by", "ana")
    assert aged.audit.prune("7d", by="ben").rows == 0
    assert aged.audit.verify().last_prune["by"] == "ana"


@pytest.mark.parametrize("after_a_prune", [False, True])
def test_a_front_that_was_cut_by_hand_shows_and_no_prune_covers_it(aged, after_a_prune):
    if after_a_prune:
        aged.audit.prune("7d")
    head = aged.audit.head()
    cut_front(aged.project, id_of(aged, 5 if after_a_prune else 1))
    assert "no prune is on record" in aged.audit.verify(head).problem
    with pytest.raises(StoreError, match="nothing was pruned"):
        aged.audit.prune("1ms")
    assert not aged.audit.verify().ok


def test_an_edited_row_is_not_pruned_away(aged):
    edited = id_of(aged, 2)
    edit_call(aged.project, 2)
    done = aged.run("prune", "--before", "7d")
    assert (done.returncode, rows_in(aged.project, "audit")) == (1, 12)
    assert f"row {edited} was changed" in done.stderr


def test_a_cut_end_stops_a_prune_that_is_given_the_head_and_still_shows_after_one_that_is_not(aged):
    head = aged.audit.head()
    cut_end(aged.project, id_of(aged, 6))
    with pytest.raises(StoreError, match="given head is gone"):
        aged.audit.prune("7d", head=head)
    aged.audit.prune("7d")
    assert "given head is gone" in aged.audit.verify(head).problem


def test_a_head_that_was_pruned_away_proves_nothing_and_verify_says_so(aged, clock):
    head = aged.audit.head()
    aged.notes(7, 8, 9)
    clock.advance(days=1)
    aged.audit.prune("1h", by="ana")
    assert "of the given head has been pruned (last by ana" in aged.audit.verify(head).problem
    assert aged.audit.verify().ok


def test_a_time_to_come_prunes_nothing(aged):
    done = aged.run("prune", "--before", "2999-01-01")
    assert (done.returncode, rows_in(aged.project, "audit")) == (2, 12)


@pytest.mark.parametrize("last", [None, 9])
def test_an_outcome_whose_call_was_pruned_still_reads(shop, clock, last):
    def prune_meanwhile():
        clock.advance(days=1)
        calls.extend(shop.audit.calls())
        shop.audit.prune("1h")

    calls, shop.during_slow = [], prune_meanwhile
    shop.call("slow", 1)
    _, outcome = shop.audit.entries(last)
    assert (outcome["event"], outcome["call"], outcome["status"]) == ("outcome", calls[0]["id"], "ok")
    assert list(shop.audit.calls(last)) == []
    assert f"ends the call {calls[0]['id']}, which was pruned" in shop.run("list").stdout


def between_batches(monkeypatch, step):
    monkeypatch.setattr(pruning, "sleep", lambda _: step())


def test_calls_run_and_the_record_verifies_between_batches(aged, monkeypatch):
    seen = []
    between_batches(monkeypatch, lambda: seen.append((aged.call("note", 7).status, aged.audit.verify())))
    aged.audit.prune("7d")
    assert [found.undeleted for _, found in seen[:3]] == [5, 2, 0]
    assert {(status, found.ok) for status, found in seen} == {("ok", True)}


def test_an_interrupted_prune_is_finished_by_the_next(aged, monkeypatch):
    between_batches(monkeypatch, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        aged.audit.prune("7d")
    assert numbers(aged.audit.entries()) == numbers(aged.audit.entries(9)) == [5, 6]
    assert "not yet deleted, and not checked: 5 rows" in aged.run("verify").stdout
    assert aged.run("prune", "--before", "7d").returncode == 0
    assert rows_in(aged.project, "audit") == 6


def press_ctrl_c():
    raise KeyboardInterrupt


def test_of_two_prunes_at_once_the_slower_gives_way(aged):
    others = [lambda: aged.audit.prune("1ms")]
    with pytest.raises(StoreError, match="another prune came first"):
        aged.audit.prune("7d", progress=lambda *_: others and others.pop()())
    assert aged.audit.verify().ok


def is_left(shop, amount):
    return f" {amount} is left" in shop.call("pay", 101).text


def test_spend_goes_only_once_it_is_past_both_the_cutoff_and_its_window(shop, clock):
    shop.open(per="5d")
    for n in (10, 20, 30, 40):
        shop.call("pay", n)
        clock.advance(days=2)
    meters = rows_in(shop.project, "spend") // 4
    assert [shop.audit.prune(before).spend for before in ("9d", "7d", "1h")] == [0, meters, meters]
    assert is_left(shop, 30)
    clock.advance(days=5)
    shop.audit.prune("1h")
    assert rows_in(shop.project, "spend") == 0
    assert shop.call("pay", 60).status == "ok"
    assert is_left(shop, 40)


@pytest.mark.parametrize("windows", [("30d", "1h"), ("1h", "30d")], ids=["shortened", "lengthened"])
def test_no_sum_changes_after_a_window_was_edited(shop, clock, windows):
    for per in windows:
        shop.open(per)
        shop.call("pay", 30)
        clock.advance(days=1)
    shop.audit.prune("1m")
    shop.open("30d")
    assert is_left(shop, 40)


@pytest.mark.parametrize("by_command", [False, True])
@pytest.mark.parametrize("edit", ['"30d"', '"30 days"'], ids=["lengthened", "broken"])
def test_spend_stays_if_the_policy_may_now_need_it(shop, clock, edit, by_command):
    clock.advance(days=-2)
    shop.call("pay", 30)
    clock.advance(days=2)
    shop.project.policy.write_text(shop.project.policy.read_text().replace('"1h"', edit))
    if by_command:
        done = shop.run("prune", "--before", "1m")
        assert "2 audit rows, 0 rows of spend" in done.stdout
        assert ("all spend is kept" in done.stderr) == ("days" in edit)
    else:
        assert shop.audit.prune("1m").spend == 0
    shop.open("30d")
    assert is_left(shop, 70)


def test_only_approvals_and_grants_that_ended_long_ago_go(shop, clock):
    shop.call("drop", 1, "c1")
    lasting = shop.grant(ttl="30d")
    shop.grant(ttl="1h")
    clock.advance(days=3)
    lately = shop.call("drop", 2, "c2").approval_id
    clock.advance(hours=3)
    pending = shop.call("drop", 3, "c3").approval_id
    clock.advance(minutes=5)
    done = shop.audit.prune("1m")
    assert (done.approvals, done.grants) == (1, 1)
    assert [approval.id for approval in shop.guard.approvals.recent()] == [lately, pending]
    assert [grant.id for grant in shop.guard.grants.active()] == [lasting.id]
