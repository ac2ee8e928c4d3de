"""Nothing that a model or a tool writes can steer the terminal, forge a row or spoil the JSON."""

import json

import pytest

from tests.library.setups import policy_for

WHO = ("--as", "c1", "--role", "user")
HOSTILE = "\x1b[2J\r\x07\x08\x7f\x9b\u202e\u2028é\nforged"


@pytest.fixture
def echo(project):
    project.write(
        "mine.py",
        f"""
        from typing import Literal

        def echo(text: str, mode: Literal["fail", {HOSTILE!r}] = {HOSTILE!r}):
            {HOSTILE!r}
            if mode == "fail":
                raise ValueError(text)
            return text
        """,
    )
    project.write_policy(policy_for("echo", {"python": "mine:echo"}))


def shown(done):
    text = done.stdout + done.stderr
    assert "forged" in text
    assert text.replace("\n", "").isprintable()
    return text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("echo", {"text": HOSTILE}), ("echo", {"text": HOSTILE, "mode": "fail"}), ("echo", {HOSTILE: 1}), (HOSTILE, {})],
    ids=["result", "exception", "argument's name", "tool's name"],
)
def test_control_characters_in_a_call_stay_text(project, echo, tool, arguments):
    called = project.run("call", tool, json.dumps(arguments), *WHO)
    shown(called)
    assert "\nforged" not in called.stderr
    assert "\nforged" not in shown(project.run("audit", "list"))
    shown(project.run("audit", "list", "--json"))


def test_control_characters_in_a_definition_stay_text(project, echo):
    assert "\nforged" not in shown(project.run("tools", *WHO))


def test_json_carries_every_character_exactly(project, echo):
    done = project.run("call", "echo", json.dumps({"text": HOSTILE}), *WHO, "--json")
    assert json.loads(shown(done))["text"] == HOSTILE


def test_a_terminal_that_knows_only_ascii_still_gets_the_result(project, echo):
    assert project.run("call", "echo", '{"text": "é"}', *WHO, env={"PYTHONIOENCODING": "ascii"}).stdout == "\\xe9\n"


@pytest.mark.parametrize("words", [("check",), ("tools", *WHO), ("call", "noisy", *WHO)], ids=lambda words: words[0])
def test_what_a_tool_prints_goes_to_standard_error(project, words):
    project.write(
        "mine.py",
        """
        import os, sys

        def noisy():
            print("printed")
            sys.__stdout__.write("buffered")
            os.system("echo from a child")

        noisy()
        """,
    )
    project.write_policy(policy_for("noisy", {"python": "mine:noisy"}))
    done = project.run(*words, "--json")
    assert json.loads(done.stdout)
    assert [noise for noise in ("printed", "buffered", "from a child") if noise not in done.stderr] == []
