"""`leastwise call`"""

import json

import pytest

from tests.library.setups import policy_for

WHO = ("--as", "c1", "--role", "user")


@pytest.fixture
def ran(project):
    """The file that shows that the tool ran."""
    project.write(
        "mine.py",
        """
        from pathlib import Path

        def halve(n: int):
            Path(__file__).with_name("ran").touch()
            return {"half": 2 / n}
        """,
    )
    project.write_policy(policy_for("halve", {"python": "mine:halve", "args": {"n": {"max": 5}}}))
    return project.folder / "ran"


@pytest.mark.parametrize(
    ("n", "status", "shown", "runs"),
    [
        (4, 0, '{"half":0.5}', True),
        (6, 1, "denied (out_of_bounds): `n` must be at most 5.", False),
        (0, 1, "error (tool_failed): The tool failed. The details went to its operator.", True),
    ],
)
def test_the_output_is_what_the_model_would_read(project, ran, n, status, shown, runs):
    done = project.run("call", "halve", json.dumps({"n": n}), *WHO)
    assert (done.returncode, done.stdout, ran.exists()) == (status, f"{shown}\n", runs)
    assert len(project.audit()) == 1


def test_the_cause_of_a_failure_goes_to_standard_error(project, ran):
    assert "ZeroDivisionError: division by zero (at mine.py:5)" in project.run("call", "halve", '{"n": 0}', *WHO).stderr


def test_the_json_has_the_results_own_fields(project, ran):
    done = project.run("call", "halve", '{"n": 4}', *WHO, "--json")
    fields = {"status": "ok", "code": None, "is_error": False, "approval_id": None}
    assert json.loads(done.stdout) == fields | {"text": '{"half":0.5}', "data": {"half": 0.5}}


@pytest.mark.parametrize(("n", "status", "verdict"), [(4, 0, "allow"), (6, 1, "deny")])
def test_a_dry_run_decides_but_runs_and_records_nothing(project, ran, n, status, verdict):
    words = ("call", "halve", json.dumps({"n": n}), *WHO, "--dry-run")
    done = project.run(*words)
    decision = json.loads(project.run(*words, "--json").stdout)
    assert (done.returncode, done.stdout.partition(":")[0], decision["verdict"]) == (status, verdict, verdict)
    assert done.stdout.endswith(f"(leastwise.yaml:{decision['line']})\n")
    assert (ran.exists(), project.state.exists()) == (False, False)


def test_a_misspelled_tool_is_pointed_out(project, ran):
    done = project.run("call", "half", '{"n": 4}', *WHO)
    assert (done.returncode, ran.exists()) == (1, False)
    assert "Did you mean `halve`?" in done.stderr


def test_arguments_can_come_on_standard_input_to_keep_secrets_off_the_command_line(project, ran):
    assert project.run("call", "halve", "-", *WHO, stdin='{"n": 1}').stdout == '{"half":2.0}\n'


def test_code_and_state_are_beside_the_policy_wherever_the_command_starts(project, ran, tmp_path):
    assert project.run("call", "halve", '{"n": 1}', *WHO, "--policy", project.policy, cwd=tmp_path).returncode == 0
    assert (project.state.exists(), (tmp_path / ".leastwise").exists()) == (True, False)


def test_the_caller_is_made_from_the_flags(project):
    project.write("mine.py", "def me(who: str, tenant: str, teams: list[str]): return [who, tenant, teams]")
    args = {"who": {"bind": "caller.id"}, "tenant": {"bind": "caller.tenant"}, "teams": {"bind": "caller.teams"}}
    project.write_policy(policy_for("me", {"python": "mine:me", "args": args}, agents={"bot": {"tools": ["me"]}}))
    attrs = ("--attr", "tenant=a=b", "--attr", "teams=x", "--attr", "teams=y")
    assert json.loads(project.run("call", "me", *WHO, *attrs, "--agent", "bot").stdout) == ["c1", "a=b", ["x", "y"]]
    assert project.run("call", "me", *WHO, *attrs).returncode == 2


def test_a_tool_that_never_returns_does_not_keep_the_command_alive(project):
    project.write("mine.py", "import threading\ndef hang(): threading.Event().wait()")
    project.write_policy(policy_for("hang", {"python": "mine:hang", "timeout": "50ms"}))
    assert json.loads(project.run("call", "hang", *WHO, "--json").stdout)["code"] == "outcome_unknown"


def test_the_json_may_follow_the_options(project, ran):
    assert project.run("call", "halve", *WHO, '{"n": 1}').stdout == '{"half":2.0}\n'


def test_a_refusal_is_shown_once_with_its_line(project, ran):
    done = project.run("call", "halve", '{"n": 6}', *WHO)
    assert ((done.stdout + done.stderr).count("must be at most 5"), ran.exists()) == (1, False)
    assert "policy line" in done.stderr
