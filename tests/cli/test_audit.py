"""`leastwise audit list` and `leastwise audit verify`, as they read."""

import json
import subprocess

import pytest

from tests.library.setups import session_for
from tests.support.project import LEASTWISE
from tests.support.spies import Spy


@pytest.fixture
def record(project):
    session = session_for(project, Spy("add", {"n": "integer"}), args={"n": {"max": 1}})
    return lambda *numbers: [session.call("add", {"n": n}) for n in numbers]


def test_the_list_is_a_table_with_the_cause_under_each_refusal(project, record):
    record(1, 2)
    headings, allowed, refused, cause = project.run("audit", "list").stdout.splitlines()
    start = headings.index("caller")
    assert [line[start:] for line in (headings, allowed, refused)] == [
        "caller  tool  outcome        arguments",
        'c1      add   ok             {"n":1}',
        'c1      add   out_of_bounds  {"n":2}',
    ]
    assert cause[start:].startswith("`n` must be at most 1. (policy line ")


@pytest.mark.parametrize(("last", "numbers"), [(1, [0]), (2, [3, 0]), (9, [1, 2, 3, 0])])
def test_last_keeps_the_most_recent_calls_oldest_first(project, record, last, numbers):
    record(1, 2, 3, 0)
    rows = json.loads(project.run("audit", "list", "--last", last, "--json").stdout)
    assert [row["arguments"]["n"] for row in rows] == numbers


def test_with_no_record_the_list_is_empty_and_says_where_it_looked(project):
    done = project.run("audit", "list", "--json")
    assert (done.returncode, json.loads(done.stdout), project.state.exists()) == (0, [], False)
    assert str(project.state) in done.stderr


def test_a_reader_that_leaves_early_gets_no_complaint(project, record):
    record(*range(1000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*LEASTWISE, "audit", "list", "--json"], cwd=project.folder, **pipes) as listing:
        assert listing.stdout.readline() == b"[\n"
        listing.stdout.close()
        assert listing.stderr.read() == b""


def test_the_head_that_verify_prints_is_one_that_it_takes(project, record):
    record(1)
    verdict, head = project.run("audit", "verify").stdout.splitlines()
    assert verdict.startswith("The audit record verifies")
    again = project.run("audit", "verify", "--head", head.removeprefix("Head: "))
    assert again.returncode == 0
    assert "given head" in again.stdout


@pytest.mark.parametrize("head", ["", "0:1:abc"])
def test_a_head_that_was_lost_or_mangled_is_never_taken_as_no_head(project, record, head):
    record(1)
    done = project.run("audit", "verify", "--head", head)
    assert (done.returncode, done.stdout) == (2, "")
    assert "not a head" in done.stderr
