"""Read a tool's `http`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from leastwise.core import limits
from leastwise.core.values import JsonObject
from leastwise.policy import vocabulary
from leastwise.policy.credential_reader import HEADER_VALUE, read_headers
from leastwise.policy.declared.parameters import Complaint, Declared, ParameterReader
from leastwise.policy.declared.templates import Template, TemplateReader, texts_of
from leastwise.policy.reader import Reader
from leastwise.policy.settings import VARIABLE
from leastwise.policy.urls import check_url
from leastwise.policy.yaml_nodes import Node

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")

_OWN_HEADER = re.compile("host|connection|content-length|transfer-encoding|accept-encoding")
_ORIGIN = re.compile(r"(?:[A-Za-z]+://)?[^/]*")
_EXAMPLE = 'Write it like {method: GET, url: "https://api.example.com/tickets/{id}"}.'

type Body = Template | tuple[Body, ...] | frozendict[str, Body] | float | bool | None


@dataclass(frozen=True)
class Http(Declared):
    method: str
    base: str
    """The origin, or a variable that holds it and perhaps the start of the path. It has no slot."""
    path: Template
    query: tuple[tuple[str, Template], ...]
    """Each name with its `=`, as written."""
    headers: frozendict[str, Template] = field(repr=False)
    json: Body
    form: tuple[tuple[str, Template], ...]
    insecure: bool
    private: bool
    max_bytes: int
    variables: Mapping[str, int] = field(compare=False, repr=False)

    def complaint(self, arguments: JsonObject) -> Complaint | None:
        for slot in self.path.slots:
            # Some servers decode a slash before they resolve dots.
            [text] = texts_of(slot, arguments)
            if not text or not {".", ".."}.isdisjoint(re.split(r"[/\\]", text)):
                return (slot.name,), "it goes in a URL's path, so it cannot be empty, `.` or `..`"
        for slot in (slot for template in self.headers.values() for slot in template.slots):
            if not all(HEADER_VALUE.fullmatch(text) and text == text.strip() for text in texts_of(slot, arguments)):
                return (slot.name,), "it goes in a header, so it must be one line of ASCII with no space at its ends"
        return super().complaint(arguments)


class HttpReader:
    def __init__(self, read: Reader, args: ParameterReader) -> None:
        self._read = read
        self._faults = read.faults
        self._args = args
        self._templates = TemplateReader(read, args)

    def http(self, node: Node, *, writes: bool) -> Http:
        read, keys = self._read, self._keys(node)
        method = read.name(keys.get("method"), "method", METHODS) or "GET"
        if not writes and method not in ("GET", "HEAD", "POST"):
            self._faults.add(keys["method"].line, f"a `read` tool cannot send `{method}`", "Change its `effect`.")
        bodies = [key for key in ("json", "form") if key in keys]
        if len(bodies) > (method not in ("GET", "HEAD")):
            message = "a request has one body, not two" if bodies[1:] else f"`{method}` sends no body"
            self._faults.add(keys[bodies[-1]].line, message, f"Remove `{bodies[-1]}`.")
        insecure = read.flag(keys.get("insecure"), "`insecure`")
        base, path, query = self._url(keys["url"], keys.get("insecure")) if "url" in keys else ("", Template(()), ())
        fields = read.entries(keys.get("form"), "`form`")
        tool = Http(
            parameters=self._args.parameters,
            schema=self._args.schema,
            method=method,
            base=base,
            path=path,
            query=query,
            headers=self._headers(keys.get("headers")),
            json=self._body(keys["json"]) if "json" in keys else None,
            form=tuple((name, self._template(value, f"`{name}`", "array")) for name, value in fields.items()),
            insecure=insecure,
            private=read.flag(keys.get("private"), "`private`"),
            max_bytes=read.size(keys.get("max_bytes"), "`max_bytes`", limits.RESPONSE_BYTES),
            variables=self._templates.variables,
        )
        if tool.max_bytes > limits.RESULT_BYTES:
            self._faults.add(keys["max_bytes"].line, "`max_bytes` is too large", f"The most is {limits.RESULT_BYTES}.")
        if "url" in keys:
            self._args.check_all_are_used("{NAME}")
        return tool

    def _keys(self, node: Node) -> dict[str, Node]:
        if not isinstance(node.value, str):
            return self._read.mapping(node, "`http`", vocabulary.HTTP, "method", "url")
        method, _, url = node.value.partition(" ")
        if not url.strip():
            self._faults.add(node.line, "`http` needs a method and a URL", _EXAMPLE)
            return {}
        return {"method": Node(method, node.line, method), "url": Node(url.strip(), node.line, url.strip())}

    def _template(self, node: Node, what: str, *alone: str) -> Template:
        return self._value(self._templates.text(node, what), node.line, *alone)

    def _value(self, text: str, line: int, *alone: str) -> Template:
        self._templates.check_stands_alone(template := self._templates.template(text, line, alone=alone), line)
        return template

    def _url(self, node: Node, insecure: Node | None) -> tuple[str, Template, tuple[tuple[str, Template], ...]]:
        written, line, template = self._templates.text(node, "`url`"), node.line, self._templates.template
        place, _, query = written.partition("?")
        base = _ORIGIN.findall(place)[0]
        path = template(place.removeprefix(base), line)
        pairs = [pair.partition("=") for pair in query.split("&") if pair]
        if any(template(text, line).slots for text in (base, *(name for name, _, _ in pairs))):
            hint = "A slot goes in the path, or after the `=` of a query parameter."
            self._faults.add(line, "a slot in `url` would let the model choose the host or a parameter's name", hint)
        elif written:
            self._check_origin(written, base, line, insecure)
        for slot in path.slots:
            if slot.may_be_absent:
                hint = "Give it a `default`, or make it required."
                self._faults.add(line, f"`{{{slot.name}}}` is in the path, so it cannot be optional", hint)
        return (
            base,
            path,
            tuple((name + equals, self._value(value, line, "array")) for name, equals, value in pairs),
        )

    def _check_origin(self, url: str, base: str, line: int, insecure: Node | None) -> None:
        if not re.fullmatch('[!"$-~]+', url):
            self._faults.add(line, "the `url` holds a space, a `#` or a letter beyond ASCII", "Percent-encode it.")
        elif not VARIABLE.search(base):  # With a variable in it, it is checked when the tool is first needed.
            check_url(self._faults, base, line, insecure, what="the `url`", example="https://example.com/items/{id}")

    def _headers(self, node: Node | None) -> frozendict[str, Template]:
        headers = read_headers(self._read, node, _OWN_HEADER)
        return frozendict({name: self._template(value, what) for name, what, value in headers})

    def _body(self, node: Node) -> Body:
        if self._templates.lacks_quotes(node):
            return None
        if isinstance(node.value, dict):
            return frozendict({name: self._body(child) for name, child in node.value.items()})
        if isinstance(node.value, list):
            return tuple(map(self._body, node.value))
        if isinstance(node.value, str):
            return self._template(node, "text in `json`", "array", "object")
        return self._read.number(node, "a number in `json`") if type(node.value) is float else node.value
