"""The work that a gateway gets on either transport: the echo server, a policy for it, and calls to time."""

import json
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from bench.checks import expect
from bench.client import Client
from bench.policy_file import run_command, write_policy
from bench.report import US
from bench.stdio import echo_server
from bench.timing import interleave

FASTMCP = "FastMCP, a shared client"
DIRECT = "No proxy"
ECHO_SERVER = [sys.executable, echo_server.__file__]
FASTMCP_PROXY = [sys.executable, str(Path(echo_server.__file__).with_name("fastmcp_proxy.py"))]
MAX_LENGTH = 100
IN_FLIGHT = 32


def locked_policy(folder: Path, **server: object) -> Path:
    policy = write_policy(
        folder,
        servers={"echo": {"command": ECHO_SERVER, "sandbox": "none", **server}},
        tools={
            "echo": {"server": "echo", "effect": "read", "args": {"text": {"max_length": MAX_LENGTH}}},
            "rows": {"server": "echo", "effect": "read"},
        },
        roles={"user": {"tools": ["echo", "rows"]}},
    )
    run_command(policy, "lock")
    return policy


def check(clients: Mapping[str, Client]) -> None:
    text = 'héllo "there"\n'
    for name, client in clients.items():
        expect(f"{name}, tools", tool_names(client), ["echo", "rows"])
        expect(f"{name}, echo", client.call("echo", {"text": text})["content"][0]["text"], text)
        result = client.call("rows", {})
        expect(f"{name}, rows", result["structuredContent"], echo_server.rows())
        expect(f"{name}, rows as text", json.loads(result["content"][0]["text"]), echo_server.rows())

    too_long = {"name": "echo", "arguments": {"text": "x" * (MAX_LENGTH + 1)}}
    refusal = clients[US].request("tools/call", too_long).get("_meta", {}).get("leastwise", {})
    expect(f"{US}, a text past the bound", refusal.get("code"), "out_of_bounds")


def tool_names(client: Client) -> list[str]:
    return sorted(tool["name"] for tool in client.request("tools/list", {})["tools"])


def on_each(clients: Mapping[str, Client], measure: Callable[[Client], float], rounds: int) -> dict[str, float]:
    return interleave({name: partial(measure, client) for name, client in clients.items()}, rounds)


def echo_milliseconds(client: Client) -> float:
    return client.median_milliseconds("echo", {"text": "hello"}, 200, {"content": [{"type": "text", "text": "hello"}]})


def echoes_a_second(client: Client) -> float:
    return client.echoes_a_second(1000, IN_FLIGHT)


def rows_milliseconds(client: Client) -> float:
    return client.median_milliseconds("rows", {}, 3, {"structuredContent": echo_server.rows()})
