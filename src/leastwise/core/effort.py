"""How much work a recursive schema would make of a value.

A validator tries each branch of a union. Where two branches both lead back to the union, its work doubles with
each level of the value.
"""

from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from leastwise.core import limits
from leastwise.core.schema_edits import references
from leastwise.core.shapes import UNIONS, Document, members
from leastwise.core.values import JsonObject

_CHARACTERS_PER_CHECK = 256


def is_recursive(document: Document) -> bool:
    graph = {reference: set(references(document.target(reference))) for reference in set(references(document.root))}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False


class Effort:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._parts: dict[int, JsonObject] = {}
        self._ways: dict[int, Counter[int]] = {}

    def is_too_much(self, arguments: JsonObject) -> bool:
        """Only repeats count: the first check of a value by each part of the schema is linear work."""
        repeats = 0
        waiting: list[tuple[Any, Counter[int]]] = [(arguments, self._ways_into(self._document.root))]
        while waiting:
            value, ways = waiting.pop()
            weight = len(value) // _CHARACTERS_PER_CHECK if type(value) is str else 0
            repeats += (ways.total() - len(ways)) * (1 + weight)
            below: dict[str | int, Counter[int]] = {}
            for key, times in ways.items() if type(value) in (dict, list) else ():
                repeats += (times - 1) * len(value)
                for step, node in members(self._parts[key], value):
                    reached = below.setdefault(step, Counter())
                    for part, more in self._ways_into(node).items():
                        reached[part] += times * more
            if repeats > limits.REPEATED_CHECKS:
                return True
            waiting += [(value[step], reached) for step, reached in below.items()]
        return False

    def _ways_into(self, node: Any, enclosing: tuple[int, ...] = ()) -> Counter[int]:
        """Each part that applies to the same value as this node, and in how many ways it is reached."""
        if not isinstance(node, dict) or id(node) in enclosing:
            return Counter()
        if id(node) not in self._ways:
            self._parts[id(node)] = node
            beside = (self._ways_into(part, (*enclosing, id(node))) for part in self._beside(node))
            self._ways[id(node)] = sum(beside, Counter([id(node)]))
        return self._ways[id(node)]

    def _beside(self, node: JsonObject) -> Iterator[Any]:
        yield self._document.target(node.get("$ref"))
        yield from (node.get(key) for key in ("if", "then", "else", "not"))
        yield from (branch for key in ("allOf", *UNIONS) for branch in node.get(key, ()))
        yield from node.get("dependentSchemas", {}).values()
