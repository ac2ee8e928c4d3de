"""Each command explains itself, and a mistake on the command line gets a sentence and exit 2."""

import argparse
import re
import shlex
from importlib.metadata import version

import pytest

from leastwise.cli import parser

WHO = ("--as", "c1", "--role", "support")


def parsers(root):
    yield root
    for action in root._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from parsers(child)


PARSERS = {each.prog: each for each in parsers(parser())}


@pytest.mark.parametrize("command", PARSERS)
def test_help_shows_an_example_of_the_command_that_parses(command):
    [example] = re.findall(r"^example:\n  (.+)", PARSERS[command].format_help(), re.MULTILINE)
    ours = example[example.index(command) :].partition(" && ")[0]
    assert "run" in parser().parse_args(shlex.split(ours)[1:])


@pytest.mark.parametrize("command", PARSERS)
def test_every_argument_is_explained(command):
    actions = [action for action in PARSERS[command]._actions if not isinstance(action, argparse._SubParsersAction)]
    assert [action.dest for action in actions if not action.help] == []


def test_a_summary_is_not_cut_at_the_dot_in_a_files_name():
    assert "leastwise.lock" in parser().format_help()


@pytest.mark.parametrize(("words", "listed"), [((), "demo"), (("audit",), "verify"), (("grants",), "revoke")])
def test_half_a_command_shows_what_can_follow(project, words, listed):
    done = project.run(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert listed in done.stderr


def test_the_version_is_the_packages(project):
    assert project.run("--version").stdout == f"leastwise {version('leastwise')}\n"


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (("call", "get_order"), "--as, --role"),
        (("call", "get_order", "{order_id: 1}", *WHO), "not JSON"),
        (("tools", "--as", "", "--role", "support"), "not empty"),
        (("tools", *WHO, "--attr", "tenant"), "KEY=VALUE"),
        (("tools", *WHO, "--attr", "tenant=a", "--attr", "tenant=b"), "one tenant"),
        (("tools", *WHO, "--attr", "id=c2"), "--as"),
        (("tools", *WHO, "--state", ":memory:"), "path of a file"),
        (("check", "--policy", "~nobody-by-this-name/p.yaml"), "cannot read the policy"),
        (("audit", "list", "--state", "~nobody-by-this-name/s.db"), "home"),
        (("audit", "list", "--last", "0"), "above zero"),
        (("approvals", "list", "--as", "m1"), "both --as and --role"),
        (("approvals", "list", "--all", *WHO), "not both"),
        (("approvals", "approve", "ap-0", "--as", "", "--role", "manager"), "not empty"),
        (("demo", "--policy", "leastwise.yaml"), "leastwise call"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, tuple) else "",
)
def test_a_mistake_is_explained_and_nothing_runs(shop, words, advice):
    done = shop.run(*words)
    assert (done.returncode, done.stdout, shop.state.exists()) == (2, "", False)
    assert advice in done.stderr


def test_an_error_from_the_system_is_one_line(project):
    assert len(project.run("audit", "list", "--state", "x" * 5000).stderr.splitlines()) == 1
