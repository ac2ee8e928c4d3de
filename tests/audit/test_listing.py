"""An operator finds entries by caller, tool, outcome and time, and sees who did what."""

import hashlib
import json
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.audit.shop import MANAGER, numbers

pytestmark = pytest.mark.usefixtures("small_pages")


def test_each_filter_keeps_only_what_it_names_and_they_combine(shop):
    calls = [("note", 1, "c1"), ("note", 100, "c1"), ("pay", 3, "c2"), ("note", -4, "c2"), ("drop", 5, "c10")]
    for call in [*calls, ("c2", 6, "note")]:
        shop.call(*call)
    wanted = [
        ({"caller": "c1"}, [1, 100]),
        ({"caller": "c2"}, [3, -4]),
        ({"tool": "note"}, [1, 100, -4]),
        ({"outcome": "ok"}, [1, 3]),
        ({"outcome": "error"}, [-4]),
        ({"outcome": "tool_failed"}, [-4]),
        ({"outcome": "out_of_bounds"}, [100]),
        ({"outcome": "pending"}, [5]),
        ({"outcome": "unknown"}, []),
        ({"caller": "c2", "tool": "note"}, [-4]),
        ({"tool": "note", "last": 2}, [100, -4]),
        ({"outcome": "ok", "last": 9}, [1, 3]),
    ]
    assert [(filters, numbers(shop.audit.entries(**filters))) for filters, _ in wanted] == wanted
    assert numbers(shop.exported("--caller", "c1", "--tool", "note", "--outcome", "denied", "--last", 1)) == [100]


def test_a_caller_is_found_whatever_letters_the_name_has(shop):
    for n, caller in enumerate(['zoë "z"', "zoe"]):
        shop.call("note", n, caller)
    assert numbers(shop.audit.calls(caller='zoë "z"')) == [0]


def test_a_time_is_how_long_ago_or_a_date_in_any_zone(shop, clock):
    for n in (1, 2, 3):
        shop.notes(n)
        clock.advance(days=2)
    second = datetime.fromisoformat(list(shop.audit.calls())[1]["time"])
    eastern = second.astimezone(timezone(timedelta(hours=9)))
    for when in ("5d", timedelta(days=5), second, second.date(), str(second.date()), eastern.isoformat()):
        assert (numbers(shop.audit.calls(until=when)), numbers(shop.audit.calls(since=when))) == ([1], [2, 3]), when
    assert numbers(shop.audit.calls(5, since="5d", until="3d")) == [2]
    bare = second.replace(tzinfo=None).isoformat()
    assert numbers(
        map(json.loads, shop.project.run("audit", "export", "--until", bare, env={"TZ": "JST-9"}).stdout.splitlines())
    ) == [1]


def test_a_clock_that_was_set_back_hides_no_call_from_a_search(shop, clock):
    for n, hours in ((1, 0), (2, 10), (3, -10), (4, 0), (5, 0), (6, 10)):
        clock.advance(hours=hours)
        shop.notes(n)
    assert sorted(numbers(shop.audit.calls(since="1h"))) == sorted(numbers(shop.audit.calls(9, since="1h"))) == [2, 6]


@pytest.mark.parametrize("last", [None, 99])
def test_a_call_gets_its_outcome_however_many_rows_lie_between(shop, last):
    wanted = []
    for between in range(14):
        shop.during_slow = lambda between=between: shop.notes(*[100] * between * (between % 3 > 0))
        shop.call("slow", between)
        wanted.append((between, "ok"))
    assert [(it["arguments"]["n"], it["status"]) for it in shop.audit.entries(last, tool="slow")] == wanted


def test_what_people_did_is_listed_with_their_names_and_is_no_call(shop):
    approved, denied = (shop.call("drop", n).approval_id for n in (1, 2))
    shop.guard.approvals.approve(approved, by=MANAGER)
    shop.guard.approvals.deny(denied, by=MANAGER, reason="too much")
    grant = shop.grant(ttl="1h", uses=2)
    shop.guard.grants.revoke(grant.id, by="ana")
    shop.guard.suspend(everything=True, by="ben", reason="incident")
    shop.guard.resume(everything=True, by="cy")

    events = ["call", "call", "approved", "denied", "granted", "revoked", "suspended", "resumed"]
    assert [entry["event"] for entry in shop.audit.entries()] == events
    assert numbers(shop.audit.calls(1)) == [2]
    assert len(list(shop.audit.calls())) == 2
    assert [entry["by"] for entry in shop.audit.entries(outcome="revoked")] == ["ana"]
    table = " ".join(shop.run("list").stdout.split())
    assert "unknown" not in table
    for line in (
        f'c1 drop approval_required {{"n":1}} [{approved}]',
        f"c1 drop approved {approved} by m1 (manager)",
        f"c1 drop denied {denied} by m1 (manager) too much",
        f"g1 note granted {grant.id} by host until {grant.ends_at.isoformat(timespec='seconds')} uses=2 ticket 812",
        f"g1 note revoked {grant.id} by ana",
        "- - suspended everything by ben incident",
        "- - resumed everything by cy",
    ):
        assert line in table


def test_refusals_that_were_only_counted_are_found_by_their_code(shop, monkeypatch):
    monkeypatch.setattr("leastwise.core.limits.REFUSALS_PER_MINUTE", 1)
    shop.notes(100, 101, 102)
    shop.guard.close()
    for outcome in ("denied", "out_of_bounds"):
        assert [entry["event"] for entry in shop.exported("--outcome", outcome)] == ["call", "counted"]
    assert "c1 - counted refusals: 2 out_of_bounds" in " ".join(shop.run("list").stdout.split())


def test_the_raw_rows_can_be_checked_with_nothing_but_sha256(shop, clock):
    shop.notes(1, 2, 100, 3)
    clock.advance(days=1)
    shop.notes(4, 5)
    middle = (datetime.now(UTC) + timedelta(hours=12)).isoformat()
    earlier, later = shop.exported("--raw", "--until", middle), shop.exported("--raw", "--since", middle)
    tips = {}
    for row in earlier + later:
        assert row["previous"] == tips.get(row["chain"], (0, "0" * 64))[1]
        parts = (row["previous"], row["chain"], row["seq"], row["at"], row["answers"] or 0, row["entry"])
        assert row["hash"] == hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()
        tips[row["chain"]] = row["seq"], row["hash"]
    assert (len(earlier), len(later)) == (7, 4)
    assert shop.run("head").stdout.strip() == ",".join(f"{it}:{tips[it][0]}:{tips[it][1]}" for it in sorted(tips))


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (("list", "--outcome", "not_your"), "Did you mean `not_yours`?"),
        (("export", "--outcome", "zzz"), "unknown_tool"),
        (("list", "--json", "--since", "yesterday"), "`yesterday` is not a time"),
        (("list", "--until", "2027-13-01"), "is not a time"),
        (("list", "--since", "1h", "--until", "2h"), "earlier than"),
        (("list", "--caller", ""), "needs a name"),
        (("list", "--follow", "--until", "1h"), "no end"),
        (("export", "--raw", "--caller", "c1"), "only --since and --until"),
        (("prune", "--before", "30"), "is not a time"),
    ],
)
def test_a_filter_that_makes_no_sense_is_an_error_and_not_an_empty_list(project, words, advice):
    done = project.run("audit", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert advice in done.stderr


def test_a_store_that_was_never_written_to_lists_nothing_and_has_no_head(shop):
    assert (list(shop.audit.entries()), list(shop.audit.raw())) == ([], [])
    done = shop.run("head")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no audit record" in done.stderr
