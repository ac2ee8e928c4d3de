"""The state is private, shared between processes, and never written unless it is ours. Without it nothing runs."""

import asyncio
import os
import stat
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests.audit.by_hand import ACCEPT_WRITES, ANOTHER_PROGRAMS_TABLE, NEWER_FORMAT, REFUSE_WRITES, alter
from tests.library.setups import USER, guard_for, policy_for, session_for


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
@pytest.mark.usefixtures("open_umask")
@pytest.mark.parametrize("is_touched", [False, True], ids=["new", "empty file"])
def test_only_its_owner_can_read_the_state(project, session, is_touched):
    if is_touched:
        project.state.parent.mkdir(0o700)
        project.state.touch(0o666)
    session.call("note")
    paths = [project.state.parent, *project.state.parent.glob("state.db*")]
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in paths}
    assert modes == {".leastwise": 0o700} | {f"state.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", "-mark")}


def test_the_state_is_made_by_the_first_call_and_kept_out_of_git(project, session):
    session.tools()
    assert not project.state.parent.exists()
    session.call("note")
    assert (project.state.parent / ".gitignore").read_text() == "*\n"


def test_the_state_goes_where_the_host_says(project, spy):
    state = project.folder / "odd ?#% é" / "deeper" / "calls.db"
    project.guard(policy_for("note"), tools=[spy], state=state).session(USER).call("note")
    assert "note" in project.run("audit", "list", "--state", state).stdout
    assert not project.state.exists()


@pytest.mark.parametrize("state", ["", ":memory:"])
def test_a_state_that_would_keep_nothing_is_refused(project, spy, state):
    with pytest.raises(ValueError, match="path of a file"):
        project.guard(policy_for("note"), tools=[spy], state=state)


WRITER = """
import sys, leastwise
tool = leastwise.Tool("note", {"properties": {"n": {}}}, lambda _: "done")
session = leastwise.Guard(tools=[tool]).session(leastwise.Caller(sys.argv[1], ["user"]))
print(flush=True)
sys.stdin.read()
sys.exit(any([session.call("note", {"n": n}).is_error for n in range(50)]))
"""


@pytest.mark.parametrize("effect", ["read", "write"])
def test_processes_that_start_at_once_share_one_whole_record(project, effect):
    project.write_policy(policy_for("note", {"effect": effect}))
    pipes = {"cwd": project.folder, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as running:
        writers = [running.enter_context(subprocess.Popen([sys.executable, "-c", WRITER, n], **pipes)) for n in "abcd"]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
    assert [writer.returncode for writer in writers] == [0] * 4
    rows = sorted((row["caller"], row["arguments"]["n"], row["status"]) for row in project.audit())
    assert rows == [(name, n, "ok") for name in "abcd" for n in range(50)]
    assert project.run("audit", "verify").returncode == 0


def from_a_later_version(project, spy):
    with guard_for(project, spy) as guard:
        guard.session(USER).call("other")
    alter(project.state, NEWER_FORMAT)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (from_a_later_version, "upgrade"),
        (lambda project, _: alter(project.state, ANOTHER_PROGRAMS_TABLE), "some other program's database"),
        (lambda project, _: project.state.write_text("a shopping list\n" * 50), "not a database"),
    ],
    ids=["newer format", "another database", "text"],
)
def test_a_file_that_is_not_ours_to_write_is_named_and_left_alone(project, spy, caplog, make, words):
    project.state.parent.mkdir()
    make(project, spy)
    before = project.state.read_bytes()
    assert (session_for(project, spy).call("note").code, spy.calls) == ("check_failed", [])
    listed, verified = project.run("audit", "list"), project.run("audit", "verify")
    assert (listed.returncode, verified.returncode) == (1, 1)
    for message in (caplog.text, listed.stderr, verified.stdout):
        assert str(project.state) in message
        assert words in message
    assert project.state.read_bytes() == before


@pytest.mark.parametrize("effect", ["read", "write"])
@pytest.mark.parametrize("state", [".", "leastwise.yaml/state.db"], ids=["a folder", "under a file"])
def test_a_state_that_cannot_be_opened_refuses_the_call(project, spy, caplog, effect, state):
    guard = project.guard(policy_for("note", {"effect": effect}), tools=[spy], state=project.folder / state)
    results = [guard.session(USER).call("note"), asyncio.run(guard.session(USER).acall("note"))]
    assert ([(result.status, result.code) for result in results], spy.calls) == ([("denied", "check_failed")] * 2, [])
    assert str(project.folder) not in results[0].text
    assert "The audit record could not be written" in caplog.text


def test_calls_are_refused_while_the_store_takes_no_writes_and_run_once_it_does(project, session, spy):
    session.call("note", {"text": "before"})
    alter(project.state, REFUSE_WRITES)
    assert [session.call(tool, {"text": "during"}).code for tool in ("note", "x")] == ["check_failed", "unknown_tool"]
    alter(project.state, ACCEPT_WRITES)
    session.call("note", {"text": "after"})
    assert [row["arguments"] for row in project.audit()] == spy.calls == [{"text": "before"}, {"text": "after"}]
    assert project.run("audit", "verify").returncode == 0


def test_a_tool_that_has_acted_gives_its_result_even_if_the_store_then_fails(project):
    def act():
        alter(project.state, REFUSE_WRITES)
        return "done"

    assert session_for(project, act, effect="write").call("act").text == "done"
    assert [row["status"] for row in project.audit()] == ["unknown"]


def test_calls_are_still_recorded_after_the_state_is_deleted_under_a_running_guard(project, session, spy):
    session.call("note", {"text": "before"})
    for path in project.state.parent.iterdir():
        path.unlink()
    time.sleep(0.02)  # A call made in the same instant may still go with the file.
    session.call("note", {"text": "after"})
    assert [row["arguments"] for row in project.audit()] == spy.calls[1:]
