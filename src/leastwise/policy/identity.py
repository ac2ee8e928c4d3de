"""Read `identity`: whose tokens the HTTP gateway trusts, and what their claims mean."""

from collections.abc import Collection
from dataclasses import dataclass

from leastwise.policy.reader import Reader
from leastwise.policy.yaml_nodes import Node


@dataclass(frozen=True)
class Identity:
    issuer: str


def read_identity(read: Reader, node: Node, roles: Collection[str], agents: Collection[str] | None) -> Identity | None:
    read.faults.add(node.line, "`identity` is not supported yet", "Remove it: this version would not enforce it.")
    return None
