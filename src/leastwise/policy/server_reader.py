"""Read `servers`, whose settings may name environment variables."""

import re

from leastwise.core.values import shorten
from leastwise.policy import vocabulary
from leastwise.policy.model import Server
from leastwise.policy.reader import Reader
from leastwise.policy.yaml_nodes import Node

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def read_server(read: Reader, name: str, node: Node) -> Server:
    is_remote = isinstance(node.value, dict) and "url" in node.value
    keys = read.mapping(node, f"the server `{name}`", vocabulary.SERVER, *(() if is_remote else ("command", "sandbox")))
    read_sandbox(read, keys.get("sandbox"))
    variables: dict[str, int] = {}

    def setting(item: Node, what: str) -> str:
        return read_setting(read, item, what, variables) or ""

    command = keys.get("command")
    if command is not None and not (isinstance(command.value, list) and command.value):
        example = ", ".join(shorten(command.written).split()) or "my-server, --flag"
        read.wrong(command, "`command`", "a list of the program and its arguments", f"Write it like [{example}].")
        command = None
    parts = tuple(setting(item, "an item of `command`") for item in read.items(command, "`command`"))
    env = {}
    for key, value in read.entries(keys.get("env"), "`env`").items():
        if not re.fullmatch(r"[^=\0]+", key):
            read.faults.add(value.line, f"`{shorten(key)}` cannot name a variable", "Write `NAME: value`.")
        env[key] = setting(value, f"`{shorten(key)}`")
    return Server(name, parts, env, node.line, variables)


def read_setting(read: Reader, node: Node, what: str, variables: dict[str, int]) -> str | None:
    """Each variable that it names is added to `variables`, with its line."""
    text = read.setting(node, what)
    variables.update(dict.fromkeys(VARIABLE.findall(text or ""), node.line))
    if "${" in VARIABLE.sub("", text or ""):
        read.faults.add(node.line, f"{what} has a variable that we cannot read", "Write it as `${NAME}`.")
        return None
    return text


def read_sandbox(read: Reader, node: Node | None) -> None:
    if node is not None and node.value != "none":
        hint = "Write `sandbox: none` to say that it runs unconfined."
        read.faults.add(node.line, "a `sandbox` other than `none` is not supported yet", hint)
