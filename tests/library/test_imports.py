"""`python: module:name` finds its code beside the policy, or among installed packages."""

import sys

import pytest

from leastwise import PolicyError
from tests.library.setups import session_of
from tests.support.project import Project


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    ("files", "target"),
    [
        ({"mine.py": "def run(): return 7"}, "mine:run"),
        ({"mine.py": "async def run(): return 7"}, "mine:run"),
        ({"mine/__init__.py": "N = 7", "mine/jobs.py": "from . import N\ndef run(): return N"}, "mine.jobs:run"),
        ({"mine/jobs.py": "def run(): return 7"}, "mine.jobs:run"),
        ({"mine.py": "import beside\ndef run(): return beside.N", "beside.py": "N = 7"}, "mine:run"),
        ({"mine.py": "class A:\n  def run(self): return 7\na = A()"}, "mine:a.run"),
        ({"mine.py": "class A:\n  async def __call__(self): return 7\na = A()"}, "mine:a"),
        ({"mine.py": "import leastwise\nt = leastwise.Tool('t', {'type': 'object'}, lambda _: 7)"}, "mine:t"),
    ],
    ids=["module", "async", "package", "namespace", "sibling", "method", "callable", "Tool"],
)
def test_a_target_is_found_beside_the_policy(project, call, files, target):
    for name, text in files.items():
        project.write(name, text)
    assert call(session_of(project, target), "run").data == 7


def test_an_installed_function_is_found(project):
    assert session_of(project, "textwrap:dedent").call("run", {"text": "  a"}).text == "a"


def test_a_partial_is_described_by_its_function(project):
    source = "import functools\ndef add(a: int, b: int):\n  'Add.'\n  return a + b\nrun = functools.partial(add, b=2)"
    project.write("mine.py", source)
    session = session_of(project, "mine:run")
    assert [(tool.description, list(tool.input_schema["properties"])) for tool in session.tools()] == [("Add.", ["a"])]
    assert session.call("run", {"a": 1}).data == 3


def test_postponed_annotations_are_read_in_their_own_module(project):
    project.write(
        "mine.py",
        """
        from __future__ import annotations
        from dataclasses import dataclass
        from datetime import date
        from functools import cache

        @cache
        def run(stay: Stay | None = None) -> int:
            return stay.start.day

        @dataclass(frozen=True)
        class Stay:
            start: date
        """,
    )
    assert session_of(project, "mine:run").call("run", {"stay": {"start": "2027-01-05"}}).data == 5


def test_two_policies_each_get_their_own_module_of_one_name(project, tmp_path):
    other = Project(tmp_path.resolve() / "other")
    for number, each in enumerate([project, other]):
        each.write("mine.py", "from beside import N\ndef run(): return N")
        each.write("beside.py", f"N = {number}")
    with other.closing:
        sessions = [session_of(each, "mine:run") for each in (project, other, project)]
        assert [session.call("run").data for session in sessions] == [0, 1, 0]


def test_a_file_beside_the_policy_cannot_pose_as_a_library(project, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    project.write("colorsys.py", "POSING = True")
    project.write("mine.py", "import colorsys\ndef run(): return hasattr(colorsys, 'POSING')")
    assert session_of(project, "mine:run").call("run").data is False


@pytest.mark.parametrize(
    ("name", "source", "target", "words"),
    [
        ("mine.py", "", "absent_module:run", "No module named 'absent_module'"),
        ("mine.py", "def run(): ...", "mine:rum", "Did you mean `run`?"),
        ("mine.py", "def run(:", "mine:run", "SyntaxError"),
        ("mine.py", "\n1 / 0", "mine:run", "ZeroDivisionError: division by zero (at mine.py:2)"),
        ("mine.py", "raise SystemExit(3)", "mine:run", "SystemExit"),
        ("mine.py", "run = 7", "mine:run", "cannot be a tool"),
        ("email.py", "def run(): ...", "email:run", "rename the one beside the policy"),
    ],
)
def test_a_target_that_cannot_be_used_is_a_fault_with_its_cause(project, name, source, target, words):
    (project.folder / name).write_text(source)
    with pytest.raises(PolicyError) as raised:
        session_of(project, target)
    assert words in str(raised.value)
