"""Connection settings, the only text in a policy that may name an environment variable."""

import re

from leastwise.policy.reader import Reader
from leastwise.policy.yaml_nodes import Node

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def read_setting(read: Reader, node: Node, what: str, variables: dict[str, int]) -> str | None:
    """Each variable that it names is added to `variables`, with its line."""
    text = read.setting(node, what)
    variables.update(dict.fromkeys(VARIABLE.findall(text or ""), node.line))
    if "${" in VARIABLE.sub("", text or ""):
        read.faults.add(node.line, f"{what} has a variable that we cannot read", "Write it as `${NAME}`.")
        return None
    return text
