"""An audit entry as the text that is stored and hashed."""

import hashlib
import json

from leastwise.core.values import JsonObject
from leastwise.core.world import RAN_WELL

ENTRY_BYTES = 64 * 1024
_START_KEPT = 200

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_RAN_WELL = _encode(RAN_WELL)


def encoded(body: JsonObject) -> str:
    """Arguments too large to keep stand as a digest, which still identifies them."""
    if body is RAN_WELL:
        return _RAN_WELL
    text = _encode(body)
    if len(text) > ENTRY_BYTES and "arguments" in body:
        arguments = body["arguments"]
        text = _encode(body | {"arguments": {name: _digested(value) for name, value in arguments.items()}})
        if len(text) > ENTRY_BYTES:
            text = _encode(body | {"arguments": {"*": _digested(arguments)}})
    return text


def _digested(value: object) -> object:
    text = _encode(value)
    if len(text) <= ENTRY_BYTES // 16:
        return value
    return {"start": text[:_START_KEPT], "bytes": len(text), "sha256": hashlib.sha256(text.encode()).hexdigest()}
