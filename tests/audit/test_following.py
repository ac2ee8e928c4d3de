"""Following shows each new entry, on every chain, or says why it cannot."""

import json
import signal
import subprocess
import sys
from itertools import islice

import pytest

from leastwise import StoreError
from tests.audit.by_hand import cut_end
from tests.audit.shop import numbers
from tests.support.project import LEASTWISE
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("small_pages")


@pytest.fixture
def follow(shop, monkeypatch):
    """Each wait for news runs the next step. With none left, the test has failed and must not hang."""

    def start(*steps, **filters):
        left = list(steps)
        monkeypatch.setattr("leastwise.store.history.sleep", lambda _: left.pop(0)())
        return shop.audit.follow(**filters)

    return start


def test_no_row_is_missed_or_repeated_even_if_its_time_is_in_the_past(shop, follow, clock):
    shop.notes(1, 2, 3)
    steps = (lambda: shop.notes(*range(4, 14)), lambda: clock.advance(hours=-1), lambda: shop.notes(14))
    assert numbers(islice(follow(*steps, last=2), 13)) == list(range(2, 15))


def test_a_running_call_comes_again_with_its_outcome(shop, follow):
    entries, seen = follow(lambda: None), []
    shop.during_slow = lambda: seen.append(next(entries))
    shop.call("slow", 1)
    seen.append(next(entries))
    assert [(entry["id"], entry["status"]) for entry in seen] == [(seen[0]["id"], it) for it in ("unknown", "ok")]


def test_filters_apply_to_what_is_new(shop, follow):
    shop.notes(1)
    assert numbers(islice(follow(lambda: shop.notes(2, 100, 3, 101), outcome="denied"), 2)) == [100, 101]


def test_it_waits_for_a_record_that_does_not_exist_yet(shop, follow):
    assert numbers(islice(follow(lambda: None, lambda: shop.notes(1, 2, 3), last=1), 3)) == [1, 2, 3]


def test_a_cut_under_it_is_an_error_and_not_silence(shop, follow):
    shop.notes(1, 2)
    entries = follow(lambda: cut_end(shop.project, list(shop.audit.calls())[1]["id"]), last=0)
    with pytest.raises(StoreError, match="while the record was being followed"):
        next(entries)


def test_it_goes_on_through_a_prune_of_what_it_has_shown(shop, follow):
    shop.notes(1, 2)
    entries = follow(lambda: shop.audit.prune("1ms"), lambda: shop.notes(3), last=0)
    assert [entry["event"] for entry in islice(entries, 2)] == ["pruned", "call"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize(
    ("words", "read"),
    [
        (["list"], lambda text: [json.loads(line.split()[-1])["n"] for line in text.splitlines()[1:]]),
        (["list", "--json"], lambda text: numbers(json.loads(text))),
        (["export"], lambda text: numbers(map(json.loads, text.splitlines()))),
    ],
    ids=["table", "array", "lines"],
)
def test_the_command_prints_as_it_goes_and_ends_cleanly_on_ctrl_c(shop, words, read):
    shop.notes(71)
    output = shop.project.folder / "output"
    command = [*LEASTWISE, "audit", *words, "--follow", "--outcome", "ok", *shop.project.state_words]
    # A job in the background inherits an ignored SIGINT.
    as_at_a_terminal = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "stderr": subprocess.PIPE}
    with output.open("w") as file, subprocess.Popen(command, cwd=output.parent, stdout=file, **as_at_a_terminal) as it:
        try:
            eventually(lambda: "71}" in output.read_text())
            shop.notes(72)
            eventually(lambda: "72}" in output.read_text())
        finally:
            it.send_signal(signal.SIGINT)
        assert (it.stderr.read(), it.wait()) == (b"", 0)
    assert read(output.read_text()) == [71, 72]
