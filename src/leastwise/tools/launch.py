"""How a server's process is started: its command line, its environment and the secrets in them."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from leastwise.policy.faults import Faults
from leastwise.policy.model import Server
from leastwise.policy.server_reader import VARIABLE

_BASE_ENVIRONMENT = (
    (
        *("APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATH", "PATHEXT", "PROGRAMFILES"),
        *("SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE", "WINDIR"),
    )
    if sys.platform == "win32"
    else ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")
)

_SECRET_NAME = re.compile("TOKEN|KEY|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^@\s]+)@")

# Masking a setting such as `1` or `info` would garble messages and protect nothing.
_SHORTEST_SECRET = 6


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    secrets: list[str]

    @staticmethod
    def of(server: Server) -> "Launch":
        """Raises LookupError if a variable is not set."""
        if unset := _unset(server.variables):
            raise LookupError(f"the environment variable {unset[0]} is not set")
        command = [expanded(part) for part in server.command]
        declared = {name: expanded(value) for name, value in server.env.items()}
        base = {name: os.environ[name] for name in _BASE_ENVIRONMENT if name in os.environ}
        values = [os.environ[name] for name in server.variables if name not in _BASE_ENVIRONMENT]
        values += [value for name, value in declared.items() if _SECRET_NAME.search(name)]
        secrets = lines_of(values)
        passwords = [found for value in (*command, *declared.values()) for found in _URL_PASSWORD.findall(value)]
        return Launch(command, base | declared, secrets + passwords)


def lines_of(secrets: list[str]) -> list[str]:
    """A server's log is read line by line, so a secret of several lines never shows in it whole."""
    return [line for secret in secrets for line in secret.splitlines() if len(line) >= _SHORTEST_SECRET]


def _unset(variables: Mapping[str, int]) -> list[str]:
    return [name for name in variables if name not in os.environ]


def check_variables(server: Server, faults: Faults) -> None:
    are_set(f"the server `{server.name}`", server.variables, faults)


def are_set(whose: str, variables: Mapping[str, int], faults: Faults) -> bool:
    """Adds a fault for each that is not."""
    unset = _unset(variables)
    for name in unset:
        hint = "Set it where Leastwise is started. In an MCP client, that is the `env` of its entry."
        faults.add(variables[name], f"{whose} needs the variable {name}, which is not set", hint)
    return not unset


def expanded(setting: str) -> str:
    path = os.path.expanduser(setting) if setting.startswith("~/") else setting
    return VARIABLE.sub(lambda found: os.environ[found[1]], path)
