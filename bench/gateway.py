"""The gateway from stdio to stdio, against FastMCP's proxy and a direct connection."""

import compileall
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import perf_counter

import leastwise
from bench.checks import expect
from bench.policy_file import LEASTWISE, expect_on_record, run_command, write_policy
from bench.report import US, Table
from bench.stdio import echo_server
from bench.stdio.client import Client, connect
from bench.timing import interleave

PEER = "FastMCP, a shared client"
DIRECT = "No proxy"
ECHO_SERVER = [sys.executable, echo_server.__file__]
FASTMCP_PROXY = [sys.executable, str(Path(echo_server.__file__).with_name("fastmcp_proxy.py"))]
MAX_LENGTH = 100
IN_FLIGHT = 32


def run(folder: Path) -> Iterator[Table]:
    # The peers were compiled to bytecode when they were installed, and an editable install is not.
    compileall.compile_dir(Path(leastwise.__file__).parent, quiet=1)
    for protocol in (echo_server.MODERN, echo_server.LEGACY):
        policy = _locked_policy(folder / protocol)
        commands = {
            US: [*LEASTWISE, "serve", "--policy", str(policy), "--as", "c1", "--role", "user"],
            PEER: [*FASTMCP_PROXY, *ECHO_SERVER],
            DIRECT: ECHO_SERVER,
        }
        with ExitStack() as stack:
            clients = {name: stack.enter_context(connect(line, protocol)) for name, line in commands.items()}
            _check(clients)
            tables = list(_measure(clients, f"gateway, MCP {protocol}"))
        expect_on_record(policy, clients[US].calls_answered)
        yield from tables

        timers = {name: partial(_milliseconds_to_start, line, protocol) for name, line in commands.items()}
        title = f"gateway, MCP {protocol}: start, to the first list of tools"
        yield Table(title, "ms", interleave(timers, rounds=5), {PEER: None})


def _locked_policy(folder: Path) -> Path:
    policy = write_policy(
        folder,
        servers={"echo": {"command": ECHO_SERVER, "sandbox": "none"}},
        tools={
            "echo": {"server": "echo", "effect": "read", "args": {"text": {"max_length": MAX_LENGTH}}},
            "rows": {"server": "echo", "effect": "read"},
        },
        roles={"user": {"tools": ["echo", "rows"]}},
    )
    run_command(policy, "lock")
    return policy


def _check(clients: dict[str, Client]) -> None:
    text = 'héllo "there"\n'
    for name, client in clients.items():
        expect(f"{name}, tools", _tool_names(client), ["echo", "rows"])
        expect(f"{name}, echo", client.call("echo", {"text": text})["content"][0]["text"], text)
        result = client.call("rows", {})
        expect(f"{name}, rows", result["structuredContent"], echo_server.rows())
        expect(f"{name}, rows as text", json.loads(result["content"][0]["text"]), echo_server.rows())

    too_long = {"name": "echo", "arguments": {"text": "x" * (MAX_LENGTH + 1)}}
    refusal = clients[US].request("tools/call", too_long).get("_meta", {}).get("leastwise", {})
    expect(f"{US}, a text past the bound", refusal.get("code"), "out_of_bounds")


def _measure(clients: dict[str, Client], title: str) -> Iterator[Table]:
    def on_each(measure: Callable[[Client], float], rounds: int) -> dict[str, float]:
        return interleave({name: partial(measure, client) for name, client in clients.items()}, rounds)

    latency = on_each(lambda client: client.median_milliseconds("echo", {"text": "hello"}, 200), rounds=21)
    added = {name: latency[name] - latency[DIRECT] for name in (US, PEER)}
    yield Table(f"{title}: median latency added to a direct {latency[DIRECT]:.3f} ms", "ms", added, {PEER: 3})

    rate = on_each(lambda client: client.echoes_a_second(1000, IN_FLIGHT), rounds=9)
    yield Table(f"{title}: {IN_FLIGHT} calls in flight", "calls/s", rate, {PEER: 4}, more_is_better=True)

    memory = {name: clients[name].resident_megabytes() for name in (US, PEER)}
    yield Table(f"{title}: resident memory after those calls", "MB", memory, {PEER: 1})

    large = on_each(lambda client: client.median_milliseconds("rows", {}, 3), rounds=9)
    yield Table(f"{title}: a 1 MB result of rows", "ms", large, {PEER: None})


def _milliseconds_to_start(command: list[str], protocol: str) -> float:
    start = perf_counter()
    with connect(command, protocol) as client:
        names = _tool_names(client)
        seconds = perf_counter() - start
    expect(f"tools of {command}", names, ["echo", "rows"])
    return seconds * 1e3


def _tool_names(client: Client) -> list[str]:
    return sorted(tool["name"] for tool in client.request("tools/list", {})["tools"])
