"""A project whose Python tools log each run, from any process."""

import json

from tests.support.waiting import eventually

TOOLS = """
import asyncio, json, time
from pathlib import Path

HERE = Path(__file__).parent

def log(*run):
    with open(HERE / "runs.log", "a") as file:
        file.write(json.dumps(run) + "\\n")

async def whoami(caller: str, note: str = "") -> str:
    log("whoami", caller)
    return caller

async def pay(amount: float, memo: str = "") -> str:
    log("pay", amount)
    return "paid"

async def wire(amount: float) -> str:
    log("wire", amount)
    return "wired"

async def purge() -> str:
    log("purge")
    return "purged"

def nap(then: str = "wait") -> str:
    log("nap")
    while then == "wait" and not (HERE / "go").exists():
        time.sleep(0.05)
    return "done"

async def slow() -> str:
    log("slow")
    try:
        while not (HERE / "go").exists():
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        log("cancelled")
        raise
    return "done"
"""


def policy():
    rules = {
        "whoami": {"effect": "read", "args": {"caller": {"bind": "caller.id"}}},
        "nap": {"effect": "read"},
        "slow": {"effect": "write"},
        "purge": {"effect": "write"},
        "pay": {"effect": "write", "args": {"amount": {"min": 1, "max": 100}}},
        "wire": {"effect": "write", "ask": True},
    }
    return {
        "tools": {name: {"python": f"office_tools:{name}", **rule} for name, rule in rules.items()},
        "roles": {
            "user": {"tools": ["whoami", "nap", "slow", "pay", "wire"], "grantable": ["purge"]},
            "guest": {"tools": []},
        },
    }


class Office:
    def __init__(self, project, **sections):
        self.project = project
        project.write("office_tools.py", TOOLS)
        project.write_policy(json.dumps({"version": 1, **policy(), **sections}, indent=2) + "\n")
        self.reset()

    def reset(self):
        self._log = self.project.write("runs.log", "")
        (self.project.folder / "go").unlink(missing_ok=True)

    @property
    def runs(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def recorded(self, tool):
        return [row for row in self.project.audit() if row.get("tool") == tool and row["event"] == "call"]

    def wait_for(self, run, times=1):
        eventually(lambda: self.runs.count([run]) >= times)

    def let_slow_calls_end(self):
        self.project.write("go", "")
