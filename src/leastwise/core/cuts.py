"""A `result` rule, and where in a result it applies."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

type Path = tuple[str, ...]
type Tree = dict[str, Tree] | None
"""The fields to keep, by name or `*`. None keeps a value whole."""

# The Python SDK sends a result that is not an object as {"result": ...}. Node servers send text as {"content": ...}.
VALUE_WRAPPER = "result"
TEXT_WRAPPERS = (VALUE_WRAPPER, "content")


@dataclass(frozen=True)
class Cut:
    line: int = field(compare=False, repr=False)
    record: str | None = None
    rows: Path = ()
    max_rows: int | None = None
    fields: tuple[Path, ...] | None = None
    max_bytes: int | None = None

    @property
    def needs_structure(self) -> bool:
        return self.record is not None or self.max_rows is not None or self.fields is not None

    @cached_property
    def tree(self) -> Tree:
        return None if self.fields is None else _tree(self.fields)

    def placed(self, top_level: Iterable[Any]) -> Cut:
        """This rule for a result with these top-level names: it looks through a wrapper that it does not name."""
        return self._inside_wrapper if list(top_level) == [VALUE_WRAPPER] else self

    @cached_property
    def _inside_wrapper(self) -> Cut:
        if any(path[:1] == (VALUE_WRAPPER,) for path in (self.rows, *(self.fields or ()))):
            return replace(self, rows=self.rows or (VALUE_WRAPPER,))
        fields = None if self.fields is None else tuple((VALUE_WRAPPER, *path) for path in self.fields)
        return replace(self, rows=(VALUE_WRAPPER, *self.rows), fields=fields)


def _tree(paths: Iterable[Path]) -> Tree:
    paths = list(paths)
    if () in paths:
        return None
    return {head: _tree(path[1:] for path in paths if path[0] in (head, "*")) for head in {p[0] for p in paths}}
