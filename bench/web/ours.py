"""Leastwise over HTTP, with its default limits, and a token for each caller."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench import echoes
from bench.checks import expect
from bench.policy_file import LEASTWISE, expect_on_record
from bench.report import US
from bench.web.client import HttpClient, connect
from bench.web.connection import HOST
from leastwise import Caller, Guard


def prepare(folder: Path, callers: int) -> tuple[Path, list[str]]:
    """The policy, and the tokens."""
    policy = echoes.locked_policy(folder, shared=True)
    with Guard(policy) as guard:
        return policy, [guard.tokens.create(Caller(f"c{number}", ["user"])).secret for number in range(callers)]


@contextmanager
def serving(policy: Path, protocol: str, tokens: Sequence[str]) -> Iterator[HttpClient]:
    """On the way out, checks that every call is on the audit record."""
    command = [*LEASTWISE, "serve", "--policy", str(policy), "--http", f"{HOST}:0"]
    with connect(command, protocol, tokens) as client:
        expect(f"{US}, a token that was never issued", client.status_with(tokens[0][:-16] + "0" * 16), 401)
        yield client
    expect_on_record(policy, client.calls_answered)
