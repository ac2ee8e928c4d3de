"""A throwaway PostgreSQL with a table of orders, and a policy whose login is the planned role."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from bench.policy_file import run_command, write_policy
from tests.support.postgres import PASSWORD, Cluster

POOL_SIZE = 4
LOGIN = "agent"

_SCHEMA = """CREATE TABLE orders (id integer PRIMARY KEY, owner text, status text, total numeric, placed timestamptz);
    INSERT INTO orders SELECT n, 'c' || n % 100, 'shipped', n * 0.37,
        '2027-01-01'::timestamptz + n * interval '1 minute'
    FROM generate_series(1, 10000) n;
    CREATE INDEX ON orders (owner, id); ANALYZE orders"""


@dataclass(frozen=True)
class Database:
    port: int

    def url(self, user: str) -> str:
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def execute(self, script: str) -> None:
        with psycopg.connect(self.url("owner"), autocommit=True) as connection:
            connection.execute(script)

    def planned_policy(self, folder: Path, tools: dict[str, dict]) -> Path:
        policy = write_policy(
            folder,
            databases={"shop": {"url": self.url(LOGIN), "pool": {"max": POOL_SIZE}}},
            tools={name: {"database": "shop", "effect": "read", **keys} for name, keys in tools.items()},
            roles={"user": {"tools": list(tools)}},
        )
        script = run_command(policy, "db", "plan", "--admin", self.url("owner"))
        self.execute(f"{script} ALTER ROLE {LOGIN} PASSWORD '{PASSWORD}'")
        return policy


@contextmanager
def database() -> Iterator[Database]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with Cluster(listen_addresses="127.0.0.1", port=port, shared_buffers="128MB"):
        (found := Database(port)).execute(_SCHEMA)
        yield found
