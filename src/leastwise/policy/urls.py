"""Which URLs credentials may be sent to. A URL may hold a secret, so no message quotes one."""

import ipaddress
import re
from urllib.parse import urlsplit

from leastwise.policy.faults import Faults
from leastwise.policy.yaml_nodes import Node


def check_url(faults: Faults, url: str, line: int, insecure: Node | None, *, what: str, example: str) -> None:
    """For one that the policy writes out, with the `insecure` that stands beside it."""
    allows_plain = insecure is not None and insecure.value is True
    if problem := url_problem(url, insecure=allows_plain):
        hint = f"Write it like {example}. For plain http on a private network, add `insecure: true`."
        faults.add(line, f"{what} {problem}", hint)
    elif insecure is not None and allows_plain and not is_exposed(url):
        hint = "Remove it. It only allows plain http beyond loopback, and never turns off certificate checks."
        faults.add(insecure.line, "`insecure` changes nothing for this `url`", hint)


def url_problem(url: str, *, insecure: bool) -> str | None:
    """The end of a sentence that says what is wrong with it."""
    try:
        parts = urlsplit(url)
        is_plain = re.fullmatch("[!-~]+", url) and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https"):
        return "is not an https URL"
    if "@" in parts.netloc:
        return "has a user name in it, which belongs in `headers`"
    return "uses plain http beyond loopback" if is_exposed(url) and not insecure else None


def is_exposed(url: str) -> bool:
    """Whether what is sent to it crosses a network unencrypted."""
    return urlsplit(url).scheme == "http" and not is_loopback(url)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
