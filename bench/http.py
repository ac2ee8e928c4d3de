"""The gateway from HTTP to one shared stdio server, against FastMCP's proxy and mcp-proxy."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from bench import echoes
from bench.client import Client
from bench.echoes import DIRECT, ECHO_SERVER, FASTMCP, FASTMCP_PROXY, IN_FLIGHT, on_each
from bench.machine import MCP_PROXY_ENVIRONMENT
from bench.report import US, Table
from bench.stdio import client as stdio
from bench.stdio.echo_server import LEGACY, MODERN
from bench.web import client as web
from bench.web import ours
from bench.web.connection import HOST

MCP_PROXY = "mcp-proxy"
# It is slower with `--stateless`.
MCP_PROXY_COMMAND = [
    str(MCP_PROXY_ENVIRONMENT / "bin" / "python"),
    str(Path(web.__file__).with_name("mcp_proxy_on_uvloop.py")),
    *("--host", HOST, "--port", "0", "--log-level", "ERROR", "--", *ECHO_SERVER),
]
FASTMCP_COMMAND = [*FASTMCP_PROXY, "http", *ECHO_SERVER]
# mcp-proxy is built on mcp 1.x, which speaks only the protocols with a handshake.
PEERS = {MODERN: {FASTMCP: FASTMCP_COMMAND}, LEGACY: {FASTMCP: FASTMCP_COMMAND, MCP_PROXY: MCP_PROXY_COMMAND}}
# Enough that none comes near the rate that one caller is allowed. The peers get the same requests.
CALLERS = 64


def run(folder: Path) -> Iterator[Table]:
    for protocol, peers in PEERS.items():
        policy, tokens = ours.prepare(folder / protocol, CALLERS)
        with ExitStack() as stack:
            direct = stack.enter_context(stdio.connect(ECHO_SERVER, protocol))
            proxies = {US: stack.enter_context(ours.serving(policy, protocol, tokens))}
            for name, command in peers.items():
                proxies[name] = stack.enter_context(web.connect(command, protocol, tokens))
            echoes.check({**proxies, DIRECT: direct})
            tables = list(_measure(proxies, direct, f"http, MCP {protocol}"))
        yield from tables


def _measure(proxies: Mapping[str, Client], direct: Client, title: str) -> Iterator[Table]:
    latency = on_each({**proxies, DIRECT: direct}, echoes.echo_milliseconds, rounds=11)
    added = {name: latency[name] - latency[DIRECT] for name in proxies}
    heading = f"{title}: median latency added to a direct {latency[DIRECT]:.3f} ms over stdio"
    yield Table(heading, "ms", added, {FASTMCP: 2, MCP_PROXY: None})

    rate = on_each(proxies, echoes.echoes_a_second, rounds=5)
    heading = f"{title}: {IN_FLIGHT} connections, {CALLERS} callers"
    yield Table(heading, "calls/s", rate, {FASTMCP: 3, MCP_PROXY: 1.5}, more_is_better=True)

    memory = {name: client.resident_megabytes() for name, client in proxies.items()}
    yield Table(f"{title}: resident memory after those calls", "MB", memory, {FASTMCP: None, MCP_PROXY: None})

    large = on_each(proxies, echoes.rows_milliseconds, rounds=7)
    yield Table(f"{title}: a 1 MB result of rows", "ms", large, {FASTMCP: 1.5, MCP_PROXY: None})
