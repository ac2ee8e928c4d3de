"""A user's folder, with a policy in it, as the library and the command line meet it."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from textwrap import dedent

from leastwise import Guard
from tests.support.spies import Spy

LEASTWISE = [sys.executable, "-m", "leastwise"]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.policy = folder / "leastwise.yaml"
        self.state = folder / ".leastwise" / "state.db"
        self.closing = ExitStack()
        self.state_url = None

    @property
    def state_words(self):
        """What a command needs in order to use this project's store."""
        return ["--state", self.state_url] if self.state_url else []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def write_policy(self, policy):
        """Text as it stands, or a mapping of sections, to which the version is added."""
        text = policy if isinstance(policy, str) else json.dumps({"version": 1, **policy}, indent=2)
        return self.write(self.policy.name, text)

    def guard(self, policy=None, *, tools=(), **options):
        if policy is not None:
            self.write_policy(policy)
        tools = [tool.tool if isinstance(tool, Spy) else tool for tool in tools]
        return self.closing.enter_context(Guard(self.policy, tools=tools, **{"state": self.state_url} | options))

    def run(self, *words, env=None, cwd=None, stdin=""):
        """Run `leastwise` as a user would. Whatever happens, it must not show a traceback."""
        done = subprocess.run(
            [*LEASTWISE, *map(str, words), *self.state_words],
            cwd=cwd or self.folder,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return done

    def audit(self):
        """Every call on record, with its outcome."""
        done = self.run("audit", "list", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
