"""A policy on disk, and the `leastwise` commands that act on it."""

import json
import subprocess
import sys
from pathlib import Path

from bench.checks import WrongAnswer, expect

LEASTWISE = [sys.executable, "-m", "leastwise"]


def write_policy(folder: Path, **sections: object) -> Path:
    folder.mkdir(exist_ok=True)
    policy = folder / "leastwise.yaml"
    policy.write_text(json.dumps({"version": 1, **sections}, indent=2))  # JSON is YAML too.
    return policy


def run_command(policy: Path, *words: str) -> str:
    done = subprocess.run([*LEASTWISE, *words, "--policy", policy], capture_output=True, text=True)
    if done.returncode != 0:
        raise WrongAnswer(f"`leastwise {' '.join(words)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def expect_on_record(policy: Path, calls: int) -> None:
    """The chain is whole, and holds this many calls that ran, each with its outcome."""
    run_command(policy, "audit", "verify")
    rows = json.loads(run_command(policy, "audit", "list", "--json"))
    expect("calls on record", sum(row["status"] == "ok" for row in rows), calls)
