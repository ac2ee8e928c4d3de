"""An edit to the record shows, and so does a cut, against a head kept elsewhere."""

import json
import shutil

import pytest

from tests.audit.by_hand import CUTS, DAMAGE, EDITS, alter
from tests.library.setups import USER, guard_for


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
