"""Read the credentials of a server or of one of its roles. No fault quotes a value."""

import re
from collections.abc import Callable, Iterator, Mapping

from leastwise.core.values import shorten
from leastwise.policy import vocabulary
from leastwise.policy.model import Client, Credentials, Login
from leastwise.policy.reader import Reader
from leastwise.policy.yaml_nodes import Node

HEADER_VALUE = re.compile(r"[\t -~]*")

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_BARE_VARIABLE = re.compile(r"(?:^| )\$[A-Z][A-Z0-9_]{2,}$")
_PROTOCOL_HEADER = re.compile(r"mcp-.*|content-.*|accept|connection|last-event-id|transfer-encoding")
_SCOPE = re.compile(r"[!#-\[\]-~]+")


def read_headers(read: Reader, node: Node | None, reserved: re.Pattern[str]) -> Iterator[tuple[str, str, Node]]:
    """Each header's name in lower case, what a fault calls it, and its value."""
    if node is not None and isinstance(node.value, str):
        read.faults.add(node.line, "`headers` must be a mapping", "Write it like {Name: value}.")
        return
    seen = set()
    for written, value in read.entries(node, "`headers`").items():
        name, what = written.lower(), f"the header `{shorten(written)}`"
        if not _HEADER_NAME.fullmatch(written):
            read.faults.add(value.line, "this cannot name a header", "Write `Name: value`.")
        elif reserved.fullmatch(name):
            read.faults.add(value.line, f"{what} is the protocol's own", "Remove it: it is set for each request.")
        elif name in seen:
            read.faults.add(value.line, f"{what} is given twice", "Keep one: case does not count in its name.")
        elif not HEADER_VALUE.fullmatch(value.written.strip()):
            read.faults.add(value.line, f"{what} cannot be sent", "Write one line of ASCII.")
        elif _BARE_VARIABLE.search(value.written):
            read.faults.add(value.line, f"{what} would be sent with `$` in it", "Write a variable as `${NAME}`.")
        seen.add(name)
        yield name, what, value


class CredentialReader:
    def __init__(self, read: Reader, setting: Callable[[Node, str], str]) -> None:
        self._read = read
        self._faults = read.faults
        self._setting = setting

    def laid_over(self, base: Credentials, keys: Mapping[str, Node], role: str | None) -> Credentials:
        """A login and an `Authorization` header do one job, so a role's one replaces the server's other."""
        headers, login = self._headers(keys.get("headers")), self._login(keys, role, base.login)
        if login and "authorization" in headers:
            message = "`auth: oauth` would replace the `Authorization` header"
            self._faults.add(keys["auth"].line, message, "Keep one of the two.")
        inherited = {name: value for name, value in base.headers.items() if not (login and name == "authorization")}
        login = None if "authorization" in headers else login or base.login
        return Credentials({**base.env, **self.env(keys.get("env"))}, inherited | headers, login)

    def env(self, node: Node | None) -> dict[str, str]:
        env = {}
        for name, value in self._read.entries(node, "`env`").items():
            if not re.fullmatch(r"[^=\0]+", name):
                self._faults.add(value.line, f"`{shorten(name)}` cannot name a variable", "Write `NAME: value`.")
            env[name] = self._setting(value, f"`{shorten(name)}`")
        return env

    def _headers(self, node: Node | None) -> dict[str, str]:
        headers = read_headers(self._read, node, _PROTOCOL_HEADER)
        return {name: self._setting(value, what).strip() for name, what, value in headers}

    def _login(self, keys: Mapping[str, Node], role: str | None, base: Login | None) -> Login | None:
        if "auth" not in keys:
            for key in keys.keys() & vocabulary.LOGIN_KEYS:
                self._faults.add(keys[key].line, f"`{key}` is for a login", "Add `auth: oauth`, or remove it.")
            return None
        if keys["auth"].value != "oauth":
            hint = "Write `auth: oauth`. A fixed token goes in `headers`."
            self._faults.add(keys["auth"].line, "`auth` must be `oauth`", hint)
        scopes = self._scopes(keys["scopes"]) if "scopes" in keys else base.scopes if base else None
        return Login(role, scopes, self._client(keys) or (base.client if base else None))

    def _scopes(self, node: Node) -> tuple[str, ...]:
        scopes = tuple(filter(None, (self._read.text(item, "a scope") for item in self._read.items(node, "`scopes`"))))
        if node.value == [] or not all(map(_SCOPE.fullmatch, scopes)):
            hint = "Write it like [read, write], or leave it out for those that the server suggests."
            self._faults.add(node.line, "`scopes` must list one or more words", hint)
        return scopes

    def _client(self, keys: Mapping[str, Node]) -> Client | None:
        given = {k: self._setting(keys[k], f"`{k}`") for k in ("issuer", "client_id", "client_secret") if k in keys}
        if given.keys() >= {"issuer", "client_id"}:
            return Client(given["issuer"], given["client_id"], given.get("client_secret"))
        if given:
            hint = "`issuer` is the URL of the authorization server that gave out the id. Only it is sent the secret."
            self._faults.add(keys[next(iter(given))].line, "a client needs both `client_id` and `issuer`", hint)
        return None
