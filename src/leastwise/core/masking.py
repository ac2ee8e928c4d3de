"""Keep secrets out of what is stored and logged."""

import json
from collections.abc import Iterable, Iterator
from os.path import basename, commonprefix
from traceback import walk_tb
from typing import Any
from urllib.parse import quote, quote_plus

from leastwise.core.selectors import Selector, replace, select
from leastwise.core.values import MISSING, JsonObject

MASK = "[secret]"

_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")

# A shorter piece of a secret could match by chance, and no message quotes a longer one.
_SHORTEST_PIECE, _LONGEST_PIECE = 12, 1024


def mask_arguments(arguments: JsonObject, secrets: Iterable[Selector]) -> JsonObject:
    for selector in secrets:
        arguments = replace(arguments, selector, lambda value: value if value is MISSING else MASK)
    return arguments


def secret_texts(arguments: JsonObject, secrets: Iterable[Selector]) -> list[str]:
    return [text for selector in secrets for _, value in select(arguments, selector) for text in _leaves(value)]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif type(value) in (str, int, float):
        yield str(value)


def mask_text(text: str, secrets: Iterable[str]) -> str:
    """Text without the secrets, as they stand or as an error message would have quoted them."""
    spellings = {spelling for secret in secrets if secret for spelling in _spellings(secret)}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, MASK)
    # Python, Pydantic and database drivers quote only the ends of a long value.
    for spelling in sorted(spellings):
        text = _masked_starts(text, spelling, MASK)
        text = _masked_starts(text[::-1], spelling[::-1], MASK[::-1])[::-1]
    return text


def _masked_starts(text: str, secret: str, mask: str) -> str:
    """Text in which nothing begins as the secret does."""
    start, secret = secret[:_SHORTEST_PIECE], secret[:_LONGEST_PIECE]
    kept, done = [], 0
    while len(secret) > _SHORTEST_PIECE and (at := text.find(start, done)) >= 0:
        kept.append(text[done:at])
        done = at + len(commonprefix([secret, text[at : at + len(secret)]]))  # noqa: RUF071
    return mask.join([*kept, text[done:]])


def mask_json(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        # A short secret must not spoil the word that says what kind of content a block is.
        return {k: v if k == "type" and v in _BLOCK_TYPES else mask_json(v, secrets) for k, v in value.items()}
    if isinstance(value, list):
        return [mask_json(item, secrets) for item in value]
    if type(value) in (int, float) and str(value) in secrets:
        return MASK
    return mask_text(value, secrets) if isinstance(value, str) else value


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
