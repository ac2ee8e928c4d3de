"""One text for one value, in any process. Stored digests rest on it, so it changes only with the store's format."""

import json
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from os import PathLike
from types import MemberDescriptorType
from typing import Any
from uuid import UUID

from leastwise.core.values import COLLECTIONS, exact, has_keys

_SCALARS = (str, bytes, bytearray, int, float, Decimal, date, time, timedelta, UUID, PathLike, Enum, type(None))


def canonical(value: object) -> str:
    """JSON values as text in which neither the order of keys nor the spelling of a number counts."""
    return json.dumps(_whole_numbers(value), sort_keys=True, separators=(",", ":"))


def _whole_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole_numbers(item) for item in value]
    return int(exact(value)) if type(value) is float and value.is_integer() else value


def state_of(record: object) -> str:
    """All that a host's record holds, to tell later whether it has changed."""
    return repr(_state(record, {}))


def _state(value: Any, seen: dict[int, tuple[int, object]]) -> object:
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, set | frozenset):
        return sorted(map(state_of, value))
    if isinstance(value, memoryview):
        return bytes(value)
    if id(value) in seen:
        return f"#{seen[id(value)][0]}"
    seen[id(value)] = len(seen), value  # Holding the value keeps its id from being reused.
    if isinstance(value, Mapping) or has_keys(value):
        fields = {repr(key): value[key] for key in value.keys()}  # noqa: SIM118
    elif isinstance(value, COLLECTIONS):
        fields = {f"{place:09}": item for place, item in enumerate(value)}
    elif not (fields := _attributes(value)):
        return repr(value)
    state = [(name, _state(fields[name], seen)) for name in sorted(fields)]
    if isinstance(value, (Mapping, *COLLECTIONS)) and not any(isinstance(item, list) for _, item in state):
        del seen[id(value)]  # Whether two fields share one plain list is no part of a record's state.
    return state


def _attributes(value: object) -> dict[str, object]:
    classes = type(value).__mro__
    slots = (name for it in classes for name, member in vars(it).items() if type(member) is MemberDescriptorType)
    found = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    found |= getattr(value, "__dict__", {})
    # Private data may back a property. A private object is an ORM's bookkeeping, which differs on every load.
    is_data = (*_SCALARS, list, tuple, dict)
    return {name: item for name, item in found.items() if not name.startswith("_") or isinstance(item, is_data)}
