"""Give a Python result's rows their names, which JSON would otherwise lose or refuse."""

from dataclasses import fields, is_dataclass
from typing import Any

from leastwise.core.outcomes import withheld
from leastwise.core.values import COLLECTIONS, has_keys

_SCALARS = frozenset({str, int, float, bool, type(None)})


def with_named_rows(value: Any) -> Any:
    """The value with each named tuple, mapping and database row in it as a dict."""
    kind = type(value)
    if kind is dict:
        if _SCALARS.issuperset(map(type, value.values())):
            return value
        return {name: with_named_rows(item) for name, item in value.items()}
    if kind in _SCALARS:
        return value
    if kind is list:
        return value if _SCALARS.issuperset(map(type, value)) else list(map(with_named_rows, value))
    if hasattr(kind, "__pydantic_serializer__"):
        return value  # It may hide or rename fields of its own accord.
    if hasattr(kind, "_asdict"):
        return with_named_rows(dict(value._asdict()))
    if has_keys(value):
        names = list(value.keys())
        if len(set(names)) < len(names):
            raise withheld(f"a {kind.__name__} in it has two fields of one name, so the tool must rename one")
        return with_named_rows({name: value[name] for name in names})
    if is_dataclass(kind):
        return with_named_rows({field.name: getattr(value, field.name) for field in fields(kind)})
    if isinstance(value, COLLECTIONS):
        return list(map(with_named_rows, value))
    # Lazily, as a cursor or a generator gives them.
    return map(with_named_rows, value) if hasattr(kind, "__next__") else value
