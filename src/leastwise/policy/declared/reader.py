"""From a tool's keys to the tool that they declare."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace

from leastwise.core import limits
from leastwise.core.cuts import Cut
from leastwise.core.rules import Layer
from leastwise.policy.declared.command import CommandReader
from leastwise.policy.declared.files import Files, read_files
from leastwise.policy.declared.http import HttpReader
from leastwise.policy.declared.parameters import Declared, ParameterReader
from leastwise.policy.declared.sql import Sql, read_sql
from leastwise.policy.model import PolicyTool
from leastwise.policy.reader import Reader
from leastwise.policy.yaml_nodes import Node


def declare(read: Reader, tool: PolicyTool, keys: Mapping[str, Node], databases: Collection[str]) -> PolicyTool:
    """The tool with its backend or, if that is at fault, with none."""
    faults_before = len(read.faults.found)
    backend = _backend(read, tool, keys, databases) if tool.rule.sound else None
    if backend is None or len(read.faults.found) > faults_before:
        return tool
    gives_rows = (isinstance(backend, Sql) and not backend.writes) or (isinstance(backend, Files) and backend.walks)
    layer = _with_rows_capped(tool.rule.layer) if gives_rows else tool.rule.layer
    written = [keys[key].unwrapped() for key in ("http", "env") if key in keys]
    backend = replace(backend, digest=hashlib.sha256(repr(written).encode()).hexdigest())
    return replace(tool, backend=backend, rule=replace(tool.rule, layer=layer))


def _backend(read: Reader, tool: PolicyTool, keys: Mapping[str, Node], databases: Collection[str]) -> Declared | None:
    if "files" in keys:
        return read_files(read, keys["files"], tool.rule.layer, tool.effect)
    args, writes = ParameterReader(read, tool.name, keys.get("args")), tool.effect != "read"
    if "http" in keys:
        return HttpReader(read, args).http(keys["http"], writes=writes)
    if "command" in keys:
        return CommandReader(read, args).command(keys, writes=writes)
    database = read.name(keys.get("database"), "database", databases, "databases")
    return read_sql(read, keys, args, database or "", writes=writes)


def _with_rows_capped(layer: Layer) -> Layer:
    cut = layer.cut or Cut(layer.line)
    return layer if cut.max_rows is not None else replace(layer, cut=replace(cut, max_rows=limits.ROWS_BY_DEFAULT))
