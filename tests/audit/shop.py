"""A guard whose tools lead to every kind of entry."""

import json
from itertools import count

from leastwise import Caller, ToolError
from leastwise.store.postgres import CHAINS, _Transaction

MANAGER = Caller("m1", ["manager"])


class Shop:
    def __init__(self, project):
        self.project = project
        self.during_slow = lambda: None
        self.open()

    def open(self, per="1h"):
        def note(n: int):
            if n < 0:
                raise ToolError("No.")

        def slow(n: int):
            self.during_slow()

        def pay(n: int): ...

        def drop(n: int): ...

        tools = {
            "note": {"effect": "read", "args": {"n": {"max": 99}}},
            "slow": {"effect": "read"},
            "pay": {"effect": "write", "budget": [{"sum": "n", "max": 100, "per": per}]},
            "drop": {"effect": "delete", "ask": {"approvers": ["manager"]}},
        }
        roles = {
            "user": {"tools": list(tools)},
            "guest": {"tools": [], "grantable": ["note"]},
            "manager": {"tools": []},
        }
        self.guard = self.project.guard({"tools": tools, "roles": roles}, tools=[note, slow, pay, drop])
        self.audit = self.guard.audit

    def call(self, tool, n, caller="c1"):
        return self.guard.session(Caller(caller, ["user"])).call(tool, {"n": n})

    def notes(self, *numbers):
        for n in numbers:
            self.call("note", n)

    def grant(self, **terms):
        return self.guard.session(Caller("g1", ["guest"])).grant("note", reason="ticket 812", **terms)

    def run(self, *words):
        return self.project.run("audit", *words)

    def exported(self, *words):
        done = self.run("export", *words)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]


def numbers(entries):
    return [entry["arguments"]["n"] for entry in entries if entry["event"] == "call"]


def spread_over_chains(monkeypatch):
    """As under load: each call takes another chain, in an order that is not that of their numbers."""
    claim, turns = _Transaction.claim_chain, (CHAINS - 1 - turn % 3 for turn in count())
    monkeypatch.setattr(
        _Transaction, "claim_chain", lambda it, chain: claim(it, next(turns) if chain is None else chain)
    )
