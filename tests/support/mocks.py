"""An MCP server that a test scripts, and that logs all it is sent, so that a test can show what never reached it."""

import json
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("mock_program.py")

FOR_EVER = {"sleep": 120}


def listing(name, properties=None, **more):
    """A tool as a server lists it. `properties` maps each argument to its JSON Schema, or just to its type's name."""
    described = {key: {"type": it} if isinstance(it, str) else it for key, it in (properties or {}).items()}
    return {"name": name, "inputSchema": {"type": "object", "properties": described}, **more}


def text_result(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


class MockServer:
    """Unless it is scripted, a tool answers "SERVER ran TOOL".

    `records` maps a tool to the records that it looks up by its one argument. `era` is "legacy" or "modern".
    """

    def __init__(self, project, name, tools, *, era="legacy", records=None, page_size=100):
        self.name = name
        self._file = project.folder / f"{name}.json"
        self._log = project.write(f"{name}.log", "")
        self._settings = {"era": era, "records": records or {}, "page_size": page_size, "scripts": {}}
        self.offer(tools)

    @property
    def command(self):
        return [sys.executable, "-S", str(PROGRAM), str(self._file), str(self._log)]

    def entry(self, **more):
        """What stands for it under `servers` in a policy."""
        return {"command": self.command, "sandbox": "none", **more}

    def offer(self, tools):
        self._save(tools=[listing(tool) if isinstance(tool, str) else tool for tool in tools])

    def script(self, name, *steps):
        """What to do in place of answering a tool or a method, or at "(start)" or "(end)".

        A step is a mapping of one action to its value, such as {"result": ...}, {"stderr": "text"} or {"exit": 1}.
        `perform` in the program has them all.
        """
        self._save(scripts=self._settings["scripts"] | {name: steps})

    def reset(self):
        """Forget the scripts and the log."""
        self._save(scripts={})
        self._log.write_text("")

    def logged(self, kind):
        whole_lines = self._log.read_text().split("\n")[:-1]
        return [event[kind] for event in map(json.loads, whole_lines) if kind in event]

    def received(self, method):
        return [message for message in self.logged("message") if message.get("method") == method]

    @property
    def calls(self):
        return [(call["params"]["name"], call["params"]["arguments"]) for call in self.received("tools/call")]

    @property
    def pids(self):
        """Each process that it has been, and each that it started."""
        return [start["pid"] for start in self.logged("start")] + self.logged("child")

    def _save(self, **changes):
        self._settings |= changes
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(self._settings))
        draft.replace(self._file)


def policy_for(server, tools, **sections):
    """A policy whose role `user` holds these tools of one mock. `tools` is names, or maps each to its rule."""
    rules = tools if isinstance(tools, dict) else {name: {} for name in tools}
    return {
        "servers": {server.name: server.entry()},
        "tools": {name: {"server": server.name, "effect": "write", **rule} for name, rule in rules.items()},
        "roles": {"user": {"tools": list(rules)}},
        **sections,
    }


def lock(project, policy):
    """Write the policy and lock it, in this process, which is quicker than the command."""
    with project.guard(policy) as guard:
        return guard.lock()
