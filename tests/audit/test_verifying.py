"""An edit to the record shows, and so does a cut, against a head kept elsewhere."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.audit.by_hand import CUTS, DAMAGE, EDITS, alter, cut_end, edit_call
from tests.library.setups import USER, guard_for
from tests.support.project import LEASTWISE


@pytest.fixture
def note(project, spy):
    def calls(*texts):
        with guard_for(project, spy) as guard:
            for text in texts:
                guard.session(USER).call("note", {"text": text})

    calls("first", "second", "third")
    return calls


def verify(project, *words):
    done = project.run("audit", "verify", "--json", *words)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["ok"] else 1)
    return found


def test_a_record_that_has_only_grown_verifies_against_an_earlier_head(project, note):
    before = verify(project)
    note("fourth")
    after = verify(project, "--head", before["head"])
    assert (before["ok"], after["ok"]) == (True, True)
    assert after["rows"] > before["rows"]
    assert after["head"] != before["head"]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_shows_without_a_head(project, note, edit):
    alter(project.state, EDITS[edit])
    found = verify(project)
    assert (found["ok"], found["head"]) == (False, None)


def test_an_edit_still_shows_after_further_calls_and_names_its_row(project, note):
    edited = project.audit()[1]["id"]
    alter(project.state, EDITS["an argument"])
    note("fourth")
    assert verify(project)["problem"] == f"row {edited} was changed"


@pytest.mark.parametrize("later", [(), ("a", "b", "c", "d")], ids=["left short", "written over"])
@pytest.mark.parametrize("cut", CUTS)
def test_a_cut_shows_against_a_kept_head(project, note, cut, later):
    head = verify(project)["head"]
    alter(project.state, CUTS[cut])
    note(*later)
    assert "of the given head is gone" in verify(project, "--head", head)["problem"]


def test_a_record_that_was_deleted_and_replayed_shows(project, note):
    head = verify(project)["head"]
    shutil.rmtree(project.state.parent)
    assert "there is no audit record" in verify(project)["problem"]
    note("first", "second", "third")
    assert not verify(project, "--head", head)["ok"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_row_shows_and_breaks_no_listing(project, note, damage):
    alter(project.state, DAMAGE[damage])
    assert not verify(project)["ok"]
    table, as_json = project.run("audit", "list"), project.run("audit", "list", "--json")
    assert table.returncode == as_json.returncode
    assert json.loads(as_json.stdout)[0]["arguments"] == {"text": "first"}


@pytest.mark.usefixtures("small_pages")
@pytest.mark.parametrize("n", [1, 5, 9])
def test_an_edit_shows_on_whichever_chain_and_page_it_is(shop, n):
    shop.notes(*range(1, 10))
    edited = list(shop.audit.calls())[n - 1]["id"]
    assert shop.audit.verify().rows == 18
    edit_call(shop.project, n)
    assert shop.audit.verify().problem == f"row {edited} was changed"


def test_the_head_names_only_the_chains_in_use_and_a_cut_on_any_of_them_shows(shop):
    shop.notes(1, 2)
    head, calls = json.loads(shop.run("head", "--json").stdout)["head"], list(shop.audit.calls())
    assert {part.split(":")[0] for part in head.split(",")} == {call["id"].split(":")[0] for call in calls}
    assert shop.audit.verify(head).head == head
    cut_end(shop.project, calls[0]["id"])
    assert "given head is gone" in shop.audit.verify(head).problem


def test_an_empty_record_has_a_head_that_stays_good(shop, clock):
    shop.notes(1)
    cut_end(shop.project, next(shop.audit.calls())["id"])
    head = shop.audit.head()
    shop.open()
    shop.notes(1, 2)
    clock.advance(days=1)
    shop.audit.prune("1h")
    assert shop.audit.verify(head).ok


def test_a_verification_cannot_be_taken_for_true(shop):
    shop.notes(1)
    with pytest.raises(TypeError, match=r"verification\.ok"):
        bool(shop.audit.verify())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")
def test_progress_is_drawn_on_a_terminal_only_and_never_in_the_output(project, note):
    piped = project.run("audit", "verify")
    screen, terminal = os.openpty()
    try:
        watched = subprocess.run(
            [*LEASTWISE, "audit", "verify"], cwd=project.folder, stdout=subprocess.PIPE, stderr=terminal, text=True
        )
        os.write(terminal, b"end")
        drawn = b""
        while not drawn.endswith(b"end"):
            drawn += os.read(screen, 4096)
    finally:
        os.close(screen)
        os.close(terminal)
    assert (piped.stderr, watched.stdout) == ("", piped.stdout)
    assert b"#] 100% of 6 rows" in drawn
    assert drawn.endswith(b" \rend")
