import json

import pytest

TYPOS = "version: 1\ntools:\n  a: {effect: read, aproval: true}\nroles:\n  r: {tools: [b]}\n"


@pytest.mark.parametrize("command", [["check"], ["serve", "--as", "c1", "--role", "r"]], ids=["check", "serve"])
@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (None, ["leastwise.yaml"]),
        ("", ["leastwise.yaml:1: the policy is empty"]),
        (TYPOS, ["leastwise.yaml:3: unknown key `aproval`", "leastwise.yaml:5: unknown tool `b`"]),
    ],
    ids=["missing", "empty", "typos"],
)
def test_a_bad_policy_exits_2_names_its_faults_and_serves_nothing(project, command, policy, said):
    if policy is not None:
        project.write_policy(policy)
    done = project.run(*command)
    assert (done.returncode, done.stdout) == (2, "")
    assert all(words in done.stderr for words in said), done.stderr


def test_faults_come_as_json_too(project):
    project.write_policy(TYPOS)
    report = json.loads(project.run("check", "--json").stdout)
    assert (report["ok"], [fault["line"] for fault in report["faults"]]) == (False, [3, 5])


def test_a_fault_cannot_steer_the_terminal(project):
    project.write_policy('version: 1\n"\\e[2J": 1\n')
    assert "unknown key `\\x1b[2J`" in project.run("check").stderr


def test_checking_needs_no_secret_but_starting_a_server_names_the_one_that_is_unset(project):
    project.write_policy("""
        version: 1
        servers:
          crm:
            command: [crm-server]
            env: {TOKEN: "${LEASTWISE_TEST_UNSET}"}
            sandbox: none
        tools:
          find: {server: crm, effect: read}
    """)
    assert project.run("check").returncode == 0
    done = project.run("lock")
    assert done.returncode == 2
    assert "leastwise.yaml:5: the server `crm` needs the variable LEASTWISE_TEST_UNSET" in done.stderr
