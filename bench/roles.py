"""What SQL tools cost as the database grows: a capped query's memory, and `verify`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from bench import orders
from bench.checks import expect
from bench.policy_file import LEASTWISE, run_command
from bench.report import Growth
from bench.stdio.client import connect
from bench.stdio.echo_server import LEGACY
from bench.timing import interleave

CAP = 100
COLUMNS = ", ".join(f"c{number} text" for number in range(10))


def run(folder: Path) -> Iterator[Growth]:
    sizes = {f"{rows:,} rows": rows for rows in (1_000, 10_000_000)}
    with orders.database() as database:
        for rows in sizes.values():
            database.execute(
                f"CREATE UNLOGGED TABLE t{rows} AS SELECT generate_series(1, {rows}) AS id, 'open' AS status"
            )
        policy = database.planned_policy(
            folder, {f"t{rows}": {"sql": f"SELECT * FROM t{rows}"} for rows in sizes.values()}
        )
        peaks = {name: _peak_megabytes(policy, f"t{rows}") for name, rows in sizes.items()}
        yield Growth(f"sql, a whole table capped at {CAP} rows: the gateway's peak memory", "MB", peaks, most=1.05)

        seconds, made = {}, 0
        for tables in (10, 1_000):
            database.execute("".join(f"CREATE TABLE spare{n} ({COLUMNS});" for n in range(made, tables)))
            made = tables
            seconds |= interleave({f"{tables:,} tables": partial(_seconds_to_verify, policy, tables)}, rounds=3)
        yield Growth("verify, on tables of 10 columns", "s", seconds)


def _peak_megabytes(policy: Path, tool: str) -> float:
    with connect([*LEASTWISE, "serve", "--policy", str(policy), "--as", "c1", "--role", "user"], LEGACY) as client:
        expect("rows of a capped query", len(json.loads(client.call(tool, {})["content"][0]["text"])), CAP)
        return client.peak_megabytes()


def _seconds_to_verify(policy: Path, tables: int) -> float:
    start = perf_counter()
    evidence = json.loads(run_command(policy, "verify", "--json"))
    seconds = perf_counter() - start
    refused = [statement for statement in evidence["checked"][1]["probes"]["refused"] if "spare" in statement]
    expect("probes refused", len(refused), 13 * tables)
    return seconds
