"""All that a host's record holds, as one text, to tell later and in any process whether it has changed."""

import hashlib
import os
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from types import MemberDescriptorType, ModuleType
from typing import Any
from uuid import UUID

from leastwise.core.values import COLLECTIONS, has_keys

type _Seen = ChainMap[int, tuple[str, object]]
"""By id, each object's state and the object itself, which keeps its id from being reused."""

_SCALARS = (str, bytes, bytearray, int, float, Decimal, timedelta, UUID, Enum, type(None))
_DATA = (*_SCALARS, *COLLECTIONS, Mapping, date, time, os.PathLike)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_PYDANTIC_SLOTS = ("__pydantic_extra__", "__pydantic_private__")

# What these keep in a model's private attributes differs on every load.
_ORMS = ("sqlalchemy", "django")


def state_of(record: object) -> str:
    return _state(record, ChainMap(), 0)


def _state(value: Any, seen: _Seen, depth: int) -> str:
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, memoryview):
        return repr(bytes(value))
    if id(value) not in seen:
        seen[id(value)] = f"#{depth}", value  # What a cycle finds when it comes back here.
        seen[id(value)] = hashlib.sha256(ascii(_parts(value, seen, depth + 1)).encode()).hexdigest(), value
    return seen[id(value)][0]


def _parts(value: Any, seen: _Seen, depth: int) -> object:
    if isinstance(value, set | frozenset):
        # Members come in no fixed order, so none may depend on what another has seen.
        return "set", sorted(_state(member, seen.new_child(), depth) for member in value)
    if isinstance(value, Mapping) or has_keys(value):
        fields = {_state(key, seen, depth): value[key] for key in value.keys()}  # noqa: SIM118
        return "keys", [(name, _state(fields[name], seen, depth)) for name in sorted(fields)]
    if isinstance(value, COLLECTIONS):
        return "items", [_state(item, seen, depth) for item in value]
    fields = {} if isinstance(value, type | ModuleType) else _attributes(value)
    if not fields and depth == 1 and _ADDRESS.search(repr(value)):
        # The record itself shows nothing except through its accessors, as one from an extension module does.
        fields = {name: getattr(value, name, None) for name in dir(value) if not name.startswith("_")}
    if not fields:
        return _ADDRESS.sub("", repr(value))
    return type(value).__qualname__, [(name, _state(fields[name], seen, depth)) for name in sorted(fields)]


def _attributes(value: object) -> dict[str, object]:
    members = [member for it in type(value).__mro__ for member in vars(it).items()]
    slots = (name for name, member in members if type(member) is MemberDescriptorType)
    found = {name: getattr(value, name, None) for name in slots if name[:2] != "__" or name in _PYDANTIC_SLOTS}
    found |= getattr(value, "__dict__", {})
    has_accessors = any(name == "__getattr__" or isinstance(member, property) for name, member in members)
    return {name: item for name, item in found.items() if name[:1] != "_" or _may_be_data(item, has_accessors)}


def _may_be_data(private: object, has_accessors: bool) -> bool:
    """When in doubt it counts: asking twice is safe, and missing a change is not."""
    if isinstance(private, _DATA) or has_keys(private) or is_dataclass(private):
        return True
    return has_accessors and type(private).__module__.partition(".")[0] not in _ORMS
