"""From PostgreSQL's text to JSON values. A type that is not named here stays the text that PostgreSQL sent."""

import json
from base64 import b64encode
from binascii import unhexlify
from decimal import Decimal
from functools import cache

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.postgres import types
from psycopg.pq import Format
from psycopg.types.array import register_all_arrays

from leastwise.core.values import exact
from leastwise.tools.sql.rows import exact_float, exact_integer

OUTPUT_STYLES = "SET DateStyle = ISO; SET IntervalStyle = iso_8601; SET bytea_output = hex; SET extra_float_digits = 3"

_ANY_OTHER_TYPE = 0
_DIGITS_ALWAYS_EXACT = 15


def _integer(text: str) -> int | str:
    return exact_integer(int(text)) if len(text) < 2 * _DIGITS_ALWAYS_EXACT else text


def _decimal(text: str) -> float | str:
    return number if exact(number := float(text)) == Decimal(text) else text


_read_json = json.JSONDecoder(parse_int=_integer, parse_float=_decimal).decode


class _Bigint(Loader):
    def load(self, data: Buffer) -> int | str:
        return int(data) if len(data) <= _DIGITS_ALWAYS_EXACT else exact_integer(int(data))


class _Float(Loader):
    def load(self, data: Buffer) -> float | str:
        return exact_float(float(data))


class _Moment(Loader):
    """As RFC 3339 has it, where PostgreSQL writes a space and leaves the minutes off an offset."""

    def load(self, data: Buffer) -> str:
        text = str(data, "ascii").replace(" ", "T", 1)
        return f"{text}:00" if text[-3] in "+-" else text


class _Bytes(Loader):
    def load(self, data: Buffer) -> str:
        return b64encode(unhexlify(data[2:])).decode()


class _Json(Loader):
    def load(self, data: Buffer) -> object:
        return _read_json(str(data, "utf-8"))


_LOADERS: dict[type[Loader], tuple[str, ...]] = {
    _Bigint: ("int8",),
    _Float: ("float4", "float8"),
    _Moment: ("timestamp", "timestamptz", "timetz"),
    _Bytes: ("bytea",),
    _Json: ("json", "jsonb"),
}


@cache
def adapters() -> AdaptersMap:
    ours = AdaptersMap(types=types)
    for oid in (_ANY_OTHER_TYPE, *(types[name].oid for name in ("bool", "int2", "int4"))):
        loader = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert loader is not None
        ours.register_loader(oid, loader)
    for own, names in _LOADERS.items():
        for name in names:
            ours.register_loader(name, own)
    register_all_arrays(ours)
    return ours
