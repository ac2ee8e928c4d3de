"""From a call's arguments to its request. Each value is encoded for the slot that it fills."""

import os
import re
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from leastwise.core.values import MISSING, JsonObject, to_json
from leastwise.policy.declared.http import Body, Http
from leastwise.policy.declared.parameters import Parameter
from leastwise.policy.declared.templates import Template
from leastwise.policy.settings import VARIABLE
from leastwise.policy.urls import url_problem
from leastwise.tools.launch import filled_in, header_value, lines_of, require_set, secrets_in_header

_CREDENTIAL_NAME = re.compile(r"(?:(?:.*[-_])?(?:api[-_]?key|token|secret|password|authorization)|key|cookie)=?", re.I)
_encoded = partial(quote, safe="")


@dataclass(frozen=True, repr=False)
class Request:
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


def request_for(http: Http, arguments: JsonObject) -> Request:
    """Raises LookupError if a variable is not set, and ValueError if its value cannot be used."""
    require_set(http.variables)
    url = _url(http, arguments)
    if problem := url_problem(url, insecure=http.insecure) or ("has a `#` in it" * ("#" in url)):
        raise ValueError(f"its `url` {problem}")
    headers = {
        name: header_value(name, it) for name, value in http.headers.items() for it in value.texts(arguments, filled_in)
    }
    body, described = _body(http, arguments)
    return Request(http.method, url, {"user-agent": "leastwise", "accept": "*/*", **described, **headers}, body)


def _url(http: Http, arguments: JsonObject) -> str:
    base, _, fixed_query = filled_in(http.base).strip().partition("?")
    # A choice is the policy's own text, so its slashes are meant.
    parts = (_chosen(part, arguments) if isinstance(part, Parameter) else part for part in http.path.parts)
    path = "".join(Template(tuple(parts)).texts(arguments, partial(_filled_in_url, "/"), _encoded))
    query = [fixed_query] if fixed_query else []
    for name, value in http.query:
        texts = value.texts(arguments, partial(_filled_in_url, ""), _encoded)
        query += (filled_in(name).strip().removeprefix("?") + text for text in texts)
    return f"{base.removesuffix('/') if path else base}{path}{'?' * bool(query)}{'&'.join(query)}"


def _chosen(slot: Parameter, arguments: JsonObject) -> Parameter | str:
    return quote(slot.choices[arguments[slot.name]]) if slot.choices and slot.name in arguments else slot


def _filled_in_url(safe: str, text: str) -> str:
    return VARIABLE.sub(lambda found: quote(os.environ[found[1]].strip(), safe), text)


def _body(http: Http, arguments: JsonObject) -> tuple[bytes | None, dict[str, str]]:
    if http.form:
        fields = [(name, text) for name, value in http.form for text in value.texts(arguments, filled_in)]
        return urlencode(fields).encode(), {"content-type": "application/x-www-form-urlencoded"}
    if http.json is not None and (value := _json(http.json, arguments)) is not MISSING:
        return to_json(value).encode(), {"content-type": "application/json"}
    return None, {}


def _json(body: Body, arguments: JsonObject) -> Any:
    """A slot that is a whole value keeps its argument's type. One whose argument was left out is left out."""
    if isinstance(body, Template):
        if (slot := body.lone_slot) and not slot.choices:
            return arguments.get(slot.name, MISSING)
        return next(iter(body.texts(arguments, filled_in)), MISSING)
    if isinstance(body, frozendict):
        return {name: value for name, item in body.items() if (value := _json(item, arguments)) is not MISSING}
    if isinstance(body, tuple):
        return [value for item in body if (value := _json(item, arguments)) is not MISSING]
    return body


def secrets_of(http: Http) -> list[str]:
    """What a server might echo. The origin is no secret, but the path of a URL that is all one variable may be."""
    base = urlsplit(filled_in(http.base).strip())
    values = [os.environ[name].strip() for name in http.variables.keys() - VARIABLE.findall(http.base)]
    values += [] if http.path.parts else [base.path, base.path.rstrip("/").rpartition("/")[2]]
    values += [
        value for query in (base.query, *(filled_in(name) for name, _ in http.query)) for _, value in parse_qsl(query)
    ]
    for name, template in (*http.headers.items(), *http.query, *http.form):
        if _CREDENTIAL_NAME.fullmatch(name) and not template.slots:
            values += [secret for text in template.texts({}, filled_in) for secret in secrets_in_header(text.strip())]
    return lines_of(values)
