"""Keep secrets out of what is stored and logged."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os.path import basename
from traceback import walk_tb
from typing import Any
from urllib.parse import quote, quote_plus

from leastwise.core.selectors import Selector, replace, select
from leastwise.core.values import MISSING, JsonObject

MASK = "[secret]"

_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")

# A shorter piece of a secret could match by chance, and no message quotes a longer one.
_SHORTEST_PIECE, _LONGEST_PIECE = 12, 1024

# Each spelling takes a pass over the text. Where that would be slow, the whole text is masked instead.
_FEW_SPELLINGS, _MOST_SEARCHED = 64, 2**27

_HIDDEN = re.compile(rb"\x01+")


def mask_arguments(arguments: JsonObject, secrets: Iterable[Selector]) -> JsonObject:
    for selector in secrets:
        arguments = replace(arguments, selector, lambda value: value if value is MISSING else MASK)
    return arguments


def secret_texts(arguments: JsonObject, secrets: Iterable[Selector]) -> list[str]:
    return [text for selector in secrets for _, value in select(arguments, selector) for text in _leaves(value)]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif type(value) in (str, int, float):
        yield str(value)


def mask_text(text: str, secrets: Iterable[str]) -> str:
    """Text without the secrets, as they stand or as an error message would have quoted them."""
    return _Masker(secrets).text(text)


def mask_output(text: str, secrets: list[str]) -> str:
    """JSON is masked as it reads, not as it is spelled: any character may be escaped, and a number has no quotes."""
    if not secrets:
        return text
    masker = _Masker(secrets)
    with suppress(ValueError, RecursionError):
        # Written out anew, a secret has a spelling that we know, in a key too.
        respelled = json.dumps(data := json.loads(text))
        if masker.text(respelled) != respelled:
            return masker.text(json.dumps(masker.json(data)))
    return masker.text(text)


def mask_json(value: Any, secrets: list[str]) -> Any:
    return _Masker(secrets).json(value)


class _Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = set(filter(None, secrets))
        self._spellings = {spelling for secret in self._secrets for spelling in _spellings(secret)}
        # Python, Pydantic and database drivers quote only the ends of a long value.
        self._starts = _by_start(self._spellings)
        self._ends = _by_start(spelling[::-1] for spelling in self._spellings)

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            # A short secret must not spoil the word that says what kind of content a block is.
            return {k: v if k == "type" and v in _BLOCK_TYPES else self.json(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        if type(value) in (int, float) and str(value) in self._secrets:
            return MASK
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        if not self._spellings:
            return text
        if len(self._spellings) > _FEW_SPELLINGS and len(self._spellings) * len(text) > _MOST_SEARCHED:
            return MASK
        hidden = bytearray(len(text))
        for start, end in self._spans(text):
            hidden[start:end] = b"\1" * (end - start)
        edges = [0, *(edge for run in _HIDDEN.finditer(hidden) for edge in run.span()), len(text)]
        return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        # A mask that is already there counts, so that a secret such as "e" is not found inside it.
        for spelling in (MASK, *self._spellings):
            end = 0
            while (start := text.find(spelling, end)) >= 0:
                yield start, (end := start + len(spelling))
        yield from _pieces(text, self._starts)
        yield from ((len(text) - end, len(text) - start) for start, end in _pieces(text[::-1], self._ends))


def _by_start(spellings: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for spelling in sorted(s[:_LONGEST_PIECE] for s in spellings if len(s) > _SHORTEST_PIECE):
        groups.setdefault(spelling[:_SHORTEST_PIECE], []).append(spelling)
    return groups


def _pieces(text: str, groups: dict[str, list[str]]) -> Iterator[tuple[int, int]]:
    """Each stretch of the text that begins as a secret does."""
    for opening, group in groups.items():
        end = 0
        while (start := text.find(opening, end)) >= 0:
            piece = text[start : start + _LONGEST_PIECE]
            at = bisect_left(group, piece)  # In sorted order, the closest matches are the neighbours.
            end = start + max(_shared(piece, near) for near in group[max(at - 1, 0) : at + 1])
            yield start, start + len(text[start:end].rstrip(" "))


def _shared(one: str, other: str) -> int:
    """The length of the start that two texts have in common."""
    return bisect_left(range(len(one)), True, key=lambda last: not other.startswith(one[: last + 1]))


def _spellings(secret: str) -> tuple[str, ...]:
    raw = secret.encode(errors="replace")
    in_json = (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
    in_python = (repr(secret)[1:-1], ascii(secret)[1:-1], repr(raw)[2:-1])
    return secret, *in_python, *in_json, quote(raw), quote(raw, ""), quote_plus(raw)


def describe(error: BaseException) -> str:
    """An exception for the operator: what it was, and the line that raised it."""
    while isinstance(error, BaseExceptionGroup):  # A group's own text says only how many it holds.
        error = error.exceptions[0]
    try:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        text = type(error).__name__
    return text + raised_at(error)


def raised_at(error: BaseException) -> str:
    """The end of a sentence that names the line, unless the line is one of ours."""
    frames = list(walk_tb(error.__traceback__))
    if not frames or frames[-1][0].f_globals.get("__name__", "").partition(".")[0] == "leastwise":
        return ""
    frame, line = frames[-1]
    return f" (at {basename(frame.f_code.co_filename)}:{line})"
