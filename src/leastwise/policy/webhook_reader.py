"""Read `approvals.webhook`. Its URL may be as secret as its key, so no fault quotes either."""

import base64
from collections.abc import Callable

from leastwise.policy import vocabulary
from leastwise.policy.faults import Faults
from leastwise.policy.model import Setting, Webhook
from leastwise.policy.reader import Reader
from leastwise.policy.settings import read_setting
from leastwise.policy.urls import url_problem
from leastwise.policy.yaml_nodes import Node

_KEY_BYTES = range(24, 65)


def read_webhook(read: Reader, approvals: Node | None) -> Webhook | None:
    node = read.mapping(approvals, "`approvals`", vocabulary.APPROVALS).get("webhook")
    keys = read.mapping(node, "`webhook`", vocabulary.WEBHOOK, "url", "secret")
    variables: dict[str, int] = {}

    def setting(key: str, check: Callable[[Setting, Faults], object]) -> Setting | None:
        if key not in keys or (text := read_setting(read, keys[key], f"`{key}`", variables)) is None:
            return None
        found = Setting(text, keys[key].line)
        # With a variable in it, it is checked when a guard starts.
        return found if "${" in text or check(found, read.faults) else None

    url, secret = setting("url", checked_url), setting("secret", checked_key)
    return Webhook(url, secret, variables) if url and secret else None


def checked_url(url: Setting, faults: Faults) -> str | None:
    if url_problem(url.text, insecure=False) is None:
        return url.text
    hint = "Write it like https://example.com/hook, with no user name or spaces. Plain http may go only to loopback."
    faults.add(url.line, "the webhook's `url` is not a plain https URL", hint)
    return None


def checked_key(secret: Setting, faults: Faults) -> bytes | None:
    try:
        key = base64.b64decode(secret.text.strip().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) in _KEY_BYTES:
        return key
    hint = 'Make one with: echo "whsec_$(openssl rand -base64 32)"'
    faults.add(secret.line, "the webhook's `secret` is not `whsec_` and then 24 to 64 bytes in base64", hint)
    return None
