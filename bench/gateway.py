"""The gateway from stdio to stdio, against FastMCP's proxy and a direct connection."""

import compileall
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import perf_counter

import leastwise
from bench import echoes
from bench.checks import expect
from bench.client import Client
from bench.echoes import DIRECT, ECHO_SERVER, FASTMCP, FASTMCP_PROXY, IN_FLIGHT, on_each
from bench.policy_file import LEASTWISE, expect_on_record
from bench.report import US, Table
from bench.stdio import echo_server
from bench.stdio.client import connect
from bench.timing import interleave


def run(folder: Path) -> Iterator[Table]:
    # The peers were compiled to bytecode when they were installed, and an editable install is not.
    compileall.compile_dir(Path(leastwise.__file__).parent, quiet=1)
    for protocol in (echo_server.MODERN, echo_server.LEGACY):
        policy = echoes.locked_policy(folder / protocol)
        commands = {
            US: [*LEASTWISE, "serve", "--policy", str(policy), "--as", "c1", "--role", "user"],
            FASTMCP: [*FASTMCP_PROXY, "stdio", *ECHO_SERVER],
            DIRECT: ECHO_SERVER,
        }
        with ExitStack() as stack:
            clients = {name: stack.enter_context(connect(line, protocol)) for name, line in commands.items()}
            echoes.check(clients)
            tables = list(_measure(clients, f"gateway, MCP {protocol}"))
        expect_on_record(policy, clients[US].calls_answered)
        yield from tables

        timers = {name: partial(_milliseconds_to_start, line, protocol) for name, line in commands.items()}
        title = f"gateway, MCP {protocol}: start, to the first list of tools"
        yield Table(title, "ms", interleave(timers, rounds=5), {FASTMCP: None})


def _measure(clients: dict[str, Client], title: str) -> Iterator[Table]:
    latency = on_each(clients, echoes.echo_milliseconds, rounds=21)
    added = {name: latency[name] - latency[DIRECT] for name in (US, FASTMCP)}
    yield Table(f"{title}: median latency added to a direct {latency[DIRECT]:.3f} ms", "ms", added, {FASTMCP: 3})

    rate = on_each(clients, echoes.echoes_a_second, rounds=9)
    yield Table(f"{title}: {IN_FLIGHT} calls in flight", "calls/s", rate, {FASTMCP: 4}, more_is_better=True)

    memory = {name: clients[name].resident_megabytes() for name in (US, FASTMCP)}
    yield Table(f"{title}: resident memory after those calls", "MB", memory, {FASTMCP: 1})

    large = on_each(clients, echoes.rows_milliseconds, rounds=9)
    yield Table(f"{title}: a 1 MB result of rows", "ms", large, {FASTMCP: None})


def _milliseconds_to_start(command: list[str], protocol: str) -> float:
    start = perf_counter()
    with connect(command, protocol) as client:
        names = echoes.tool_names(client)
        seconds = perf_counter() - start
    expect(f"tools of {command}", names, ["echo", "rows"])
    return seconds * 1e3
