"""Which URLs credentials may be sent to. A URL may hold a secret, so no message quotes one."""

import ipaddress
import re
from urllib.parse import urlsplit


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
