"""A till whose tools leave a line in a file, so that what ran can be counted across processes."""

import asyncio
import json
from functools import partial

import pytest

from leastwise import Caller, Guard, Tool

CLERK = Caller("c1", ["clerk"])
TEMP = Caller("t1", ["temp"])
MANAGER = Caller("m1", ["manager"])

_POLICY = {
    "tools": {
        "look": {"effect": "read"},
        "put": {"effect": "write"},
        "pay": {"effect": "write", "budget": [{"sum": "amount", "max": 100, "per": "24h"}]},
        "tip": {"effect": "read", "budget": [{"calls": 5, "per": "24h", "by": "all"}]},
        "refund": {
            "effect": "write",
            "ask": {"approvers": ["manager"]},
            "budget": [{"sum": "amount", "max": 150, "per": "24h"}],
        },
    },
    "roles": {
        "clerk": {"tools": ["look", "put", "pay", "tip", "refund"]},
        "temp": {"tools": [], "grantable": ["put"]},
        "manager": {"tools": []},
    },
}
_SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}

only_on_sqlite = pytest.mark.parametrize("each_store", ["sqlite"], indirect=True)
only_on_postgres = pytest.mark.parametrize("each_store", ["postgres"], indirect=True)


class Till:
    def __init__(self, folder, state):
        self.place = folder, state
        self._effects = folder / "effects"
        tools = [Tool(name, _SCHEMA, partial(self._run, name)) for name in _POLICY["tools"]]
        self.guard = Guard(folder / "leastwise.yaml", tools=tools, state=state)

    @classmethod
    def opened_in(cls, project):
        project.write_policy(_POLICY)
        project.write("effects", "")
        return cls(project.folder, project.state_url)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.guard.close()

    def _run(self, name, arguments):
        self.act(name, arguments["amount"])
        return "done"

    def act(self, name, amount):
        with self._effects.open("a") as effects:
            effects.write(json.dumps([name, amount]) + "\n")

    @property
    def ran(self):
        return [tuple(json.loads(line)) for line in self._effects.read_text().splitlines()]

    def call(self, tool, amount=1, caller=CLERK):
        """The refusal's code, or `ok`."""
        return self.guard.session(caller).call(tool, {"amount": amount}).code or "ok"

    async def acall(self, tool, amount=1, caller=CLERK):
        return (await self.guard.session(caller).acall(tool, {"amount": amount})).code or "ok"

    def call_both_ways(self, tool, amount=1):
        return [self.call(tool, amount), asyncio.run(self.acall(tool, amount))]

    def approve(self, tool, amount, caller=CLERK):
        waiting = self.guard.session(caller).call(tool, {"amount": amount})
        self.guard.approvals.approve(waiting.approval_id, by=MANAGER)

    def admitted(self, caller=CLERK):
        """The tool, amount and status of each call on record as let through. The record must verify."""
        assert self.guard.audit.verify().problem is None
        calls = (row for row in self.guard.audit.calls() if row["event"] == "call" and row["caller"] == caller.id)
        return [(row["tool"], row["arguments"]["amount"], row["status"]) for row in calls if not row["code"]]
