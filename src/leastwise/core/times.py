"""Durations as people write them, and moments as the store keeps them: microseconds since 1970."""

import re
from datetime import UTC, datetime, timedelta

from leastwise.core.values import shorten

type Duration = str | timedelta

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
LONGEST = 36500 * DAY

_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d)")
_COMPOUND = re.compile(rf"(?:{_DURATION.pattern} ?){{2,5}}")
_UNITS = {"ms": 1000, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_duration(given: object, *, may_be_zero: bool = False) -> int:
    """In microseconds. Raises ValueError unless it is above zero and within a hundred years."""
    if isinstance(given, timedelta):
        length = given // timedelta(microseconds=1)
    elif isinstance(given, str) and (found := _DURATION.fullmatch(given)):
        length = _length(found)
    else:
        raise ValueError(f"`{shorten(str(given))}` is not a duration. {how_to_write(given)}")
    if not (0 < length <= LONGEST or (may_be_zero and length == 0)):
        raise ValueError(f"`{shorten(str(given))}` is not a duration between zero and 100 years. {how_to_write(given)}")
    return length


def how_to_write(given: object) -> str:
    return in_one_unit(given) or "Write it like `30s`, `15m`, `24h` or `7d`."


def in_one_unit(given: object) -> str | None:
    """Advice for someone who wrote a duration like `1h30m`."""
    if not (isinstance(given, str) and _COMPOUND.fullmatch(given)):
        return None
    length = sum(map(_length, _DURATION.finditer(given)))
    unit = next((unit for unit, size in reversed(_UNITS.items()) if length % size == 0), "ms")
    return f"Write it with one unit: `{length // _UNITS[unit]}{unit}`."


def _length(found: re.Match[str]) -> int:
    return round(float(found[1]) * _UNITS[found[2]])


def in_words(length: int) -> str:
    """A wait, rounded up, so that whoever waits that long does not come too early."""
    for unit, size in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        if length > 2 * size:
            return f"{-(-length // size)} {unit}s"
    seconds = max(1, -(-length // SECOND))
    return f"{seconds} second{'s' * (seconds > 1)}"


def as_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)


def as_moment(when: datetime) -> int:
    return (when - _EPOCH) // timedelta(microseconds=1)


def as_text(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M:%S} UTC"
