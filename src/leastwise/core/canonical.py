"""One text for one value, in any process. Stored digests rest on it, so it changes only with the store's format."""

import json

from leastwise.core.values import exact


def canonical(value: object) -> str:
    """JSON values as text in which neither the order of keys nor the spelling of a number counts."""
    return json.dumps(_whole_numbers(value), sort_keys=True, separators=(",", ":"))


def _whole_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole_numbers(item) for item in value]
    return int(exact(value)) if type(value) is float and value.is_integer() else value
