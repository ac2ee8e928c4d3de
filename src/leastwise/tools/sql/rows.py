"""A statement's rows, gathered no further than the cap, in values that any JSON reader takes exactly."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

lazy import pydantic_core

from leastwise.core import limits
from leastwise.core.cutting import more_rows_than
from leastwise.core.outcomes import Reply, text_block
from leastwise.core.values import JsonObject

AT_A_TIME = 128

_LARGEST_EXACT = 2**53 - 1


class Unfit(Exception):
    """The rows cannot be a result. The message says why, and quotes no value."""


class Rows:
    __slots__ = ("_encoded", "_room", "changed", "is_cut", "kept", "most", "names")

    def __init__(self, most: int) -> None:
        self.most = most
        self.names: Sequence[str] = ()
        self.kept: list[JsonObject] = []
        self.is_cut = False
        self.changed = 0
        self._encoded: list[bytes] = []
        self._room = limits.RESULT_BYTES

    def name_columns(self, names: Sequence[str]) -> None:
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise Unfit(f"two of its columns are named `{twice}`: rename one with AS")
        self.names = names

    def add(self, rows: Iterable[Sequence[Any]], count: int) -> None:
        names, wanted = self.names, self.most - len(self.kept)
        self.is_cut = self.is_cut or count > wanted
        if not (count and wanted):
            return
        named = [dict(zip(names, row)) for row in islice(rows, wanted)]  # noqa: B905
        try:
            encoded = pydantic_core.to_json(named)
        except ValueError:
            raise Unfit("it holds a value that JSON cannot") from None
        self._room -= len(encoded)
        if self._room < 0:
            raise Unfit(f"it is over the limit of {limits.RESULT_BYTES // limits.MIB} MiB")
        self.kept += named
        self._encoded.append(encoded[1:-1])

    def reply(self) -> Reply:
        if not self.names:
            return Reply([text_block(f'{{"changed":{self.changed}}}')], {"changed": self.changed}, True)
        notice = more_rows_than(self.most) if self.is_cut else None
        texts = [f"[{b','.join(self._encoded).decode()}]", *filter(None, [notice])]
        return Reply(list(map(text_block, texts)), self.kept, cut_short=notice, opens_with_data=True)


def exact_integer(number: int) -> int | str:
    """JavaScript would round a larger one."""
    return number if -_LARGEST_EXACT <= number <= _LARGEST_EXACT else str(number)


def exact_float(number: float) -> float | str:
    return number if math.isfinite(number) else "NaN" if math.isnan(number) else f"{'-' * (number < 0)}Infinity"
