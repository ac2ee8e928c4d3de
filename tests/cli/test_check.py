"""`leastwise check`"""

import json

import pytest

from tests.library.setups import policy_for

FAULTY = """
    version: 1
    tools:
      get:
        effect: raed
    roles:
      user: {tools: [got]}
"""


def test_a_sound_policy_is_counted_and_nothing_is_written(shop):
    done = shop.run("check")
    assert (done.returncode, done.stdout) == (0, "leastwise.yaml loads: 5 tools, 4 roles.\n")
    assert list(shop.folder.iterdir()) == [shop.policy]


@pytest.mark.parametrize(
    "words", [["check"], ["tools", "--as=c1", "--role=user"], ["call", "get", "--as=c1", "--role=user"]]
)
def test_every_fault_is_shown_with_its_line_and_a_suggestion(project, words):
    project.write_policy(FAULTY)
    done = project.run(*words)
    assert (done.returncode, done.stdout) == (2, "")
    for expected in ("leastwise.yaml:4:", "Did you mean `read`?", "leastwise.yaml:6:", "Did you mean `get`?"):
        assert expected in done.stderr


def test_faults_come_as_json_too(project):
    project.write_policy(FAULTY)
    done = project.run("check", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["ok"], [fault["line"] for fault in found["faults"]]) == (2, False, [4, 6])


def test_a_missing_policy_is_named(project):
    done = project.run("check", "--policy", "absent.yaml")
    assert (done.returncode, done.stderr.partition(":")[0]) == (2, "absent.yaml")


def test_tools_that_could_not_be_checked_are_named_with_the_remedy(project):
    policy = policy_for("hosted", servers={"s": {"command": ["no-such-program"], "sandbox": "none"}})
    policy["tools"]["served"] = {"server": "s", "effect": "read"}
    policy["roles"]["user"]["tools"].append("served")
    project.write_policy(policy)
    text = project.run("check").stdout
    assert "served. To mend that, run `leastwise lock`" in text
    assert "hosted. To mend that, call `guard.lock()`" in text
    found = json.loads(project.run("check", "--json").stdout)
    assert (found["ok"], found["unchecked"]) == (True, ["hosted", "served"])
