"""A fixed query over stdio, against Google's MCP Toolbox, which checks no policy and keeps no record."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from bench import orders
from bench.checks import expect
from bench.client import Client, Json
from bench.echoes import IN_FLIGHT, on_each
from bench.policy_file import LEASTWISE, expect_on_record
from bench.report import US, Table
from bench.stdio.client import connect
from bench.stdio.echo_server import LEGACY
from tests.support.postgres import PASSWORD

TOOLBOX = "MCP Toolbox"
_PACKAGES = Path(__file__).with_name("node") / "node_modules" / "@toolbox-sdk"
_COLUMNS = "SELECT id, owner, status, total, placed FROM orders"


class Work(NamedTuple):
    title: str
    sql: str
    ids: list[int]
    calls: int
    latency_target: float | None
    rate_target: float | None


WORK = {
    "one": Work("one row", f"{_COLUMNS} WHERE id = :id", [7], 1000, 1 / 2.5, None),
    "hundred": Work(
        "100 rows", f"{_COLUMNS} WHERE owner = 'c' || :id ORDER BY id", [*range(7, 10000, 100)], 500, 1 / 1.5, 1
    ),
    "slow": Work("a 50 ms query", f"{_COLUMNS} WHERE id = :id AND pg_sleep(0.05) IS NOT NULL", [7], 32, None, 3),
}
_SENT = {"id": 7}


def run(folder: Path) -> Iterator[Table]:
    with orders.database() as database:
        args = {"id": {"type": "integer", "min": 1}}
        policy = database.planned_policy(folder, {name: {"sql": it.sql, "args": args} for name, it in WORK.items()})
        ours = [*LEASTWISE, "serve", "--policy", str(policy), "--as", "c1", "--role", "user"]
        with ExitStack() as stack:
            commands = {US: ours, TOOLBOX: _toolbox(folder, database.port)}
            clients = {name: stack.enter_context(connect(line, LEGACY)) for name, line in commands.items()}
            tables = [table for tool, work in WORK.items() for table in _measure(clients, tool, work)]
    expect_on_record(policy, clients[US].calls_answered)
    yield from tables


def _measure(clients: dict[str, Client], tool: str, work: Work) -> Iterator[Table]:
    wanted = {client: {"content": client.call(tool, _SENT)["content"]} for client in clients.values()}
    for name, client in clients.items():
        expect(f"{name}, {work.title}", [row["id"] for row in _rows(wanted[client])], work.ids)

    def latency(client: Client) -> float:
        return client.median_milliseconds(tool, _SENT, 200, wanted[client])

    def rate(client: Client) -> float:
        return client.calls_a_second(tool, [_SENT] * work.calls, IN_FLIGHT, [wanted[client]] * work.calls)

    if work.latency_target:
        figures = on_each(clients, latency, rounds=15)
        yield Table(f"sql, {work.title}: median latency", "ms", figures, {TOOLBOX: work.latency_target})
    figures = on_each(clients, rate, rounds=9 if work.latency_target else 3)
    yield Table(f"sql, {work.title}: {IN_FLIGHT} in flight", "calls/s", figures, {TOOLBOX: work.rate_target}, True)


def _rows(result: Json) -> list[Json]:
    """Toolbox sends a block for each row."""
    blocks = [json.loads(block["text"]) for block in result["content"]]
    return blocks[0] if isinstance(blocks[0], list) else blocks


def _toolbox(folder: Path, port: int) -> list[str]:
    """The binary itself, without the Node launcher in front of it. Its pool has 4 connections, as ours has here."""
    login = {"host": "127.0.0.1", "port": port, "database": "postgres", "user": orders.LOGIN, "password": PASSWORD}
    parameters = [{"name": "id", "type": "integer", "description": "An id."}]
    tools = {
        name: {"kind": "postgres-sql", "source": "shop", "description": work.title, "parameters": parameters}
        | {"statement": work.sql.replace(":id", "$1::integer")}
        for name, work in WORK.items()
    }
    source = {"kind": "postgres", **login, "queryParams": {"pool_max_conns": str(orders.POOL_SIZE)}}
    (config := folder / "toolbox.yaml").write_text(json.dumps({"sources": {"shop": source}, "tools": tools}))
    [program] = _PACKAGES.glob("server-*/bin/toolbox*")
    return [str(program), "--stdio", "--config", str(config), "--disable-reload", "--disable-version-check"]
