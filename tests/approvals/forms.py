"""An order in each form that a host's loader may give. Each function builds new objects, as a real load does."""

import sqlite3
import threading
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import count
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from uuid import UUID

from pydantic import BaseModel, ConfigDict, SecretStr

_loads = count()


class Plain:
    def __init__(self, **fields):
        vars(self).update(fields)


@dataclass
class Data:
    owner: str
    status: object


class Slots:
    __slots__ = ("__status", "owner", "unset")

    def __init__(self, status):
        self.owner, self.__status = "c1", status


class Model(BaseModel):
    model_config = ConfigDict(extra="allow")
    owner: str = "c1"
    status: object = None


class Wrapper:
    def __init__(self, inner):
        self.owner, self._inner = "c1", inner

    @property
    def status(self):
        return self._inner.status


class InstanceState:
    __module__ = "sqlalchemy.orm.state"

    def __init__(self):
        self.session_id = next(_loads)


class Zone(tzinfo):
    def utcoffset(self, _):
        return timedelta(hours=1)


def row(status):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute("SELECT 'c1' AS owner, 640 AS total, ? AS status", (status,)).fetchone()


def mapped(status, collection):
    """As an ORM gives it: with bookkeeping, a property, and lines that point back at their order."""
    order = Wrapper(None)
    order._sa_instance_state = InstanceState()
    lines = (Plain(order=order, sku=sku, status=status, _sa_instance_state=InstanceState()) for sku in "abc")
    order.lines = collection(lines)
    return order


def opaque(status):
    return type("Order", (), {"__slots__": (), "owner": "c1", "status": property(lambda _: status)})()


def with_rich_values(status):
    values = [Decimal("1.50"), UUID(int=7), Path("a"), datetime(2027, 1, 1, tzinfo=Zone()), b"\xff", {"a", "b", "c"}]
    return {"owner": "c1", "values": [*values, memoryview(status.encode())]}


FORMS = {
    "dict": lambda status: {"owner": "c1", "lines": [{"status": status}]},
    "mapping": lambda status: MappingProxyType({"owner": "c1", "status": status}),
    "rich values": with_rich_values,
    "named tuple": lambda status: namedtuple("Order", "owner status")("c1", status),
    "namespace": lambda status: SimpleNamespace(owner="c1", status=status),
    "dataclass": lambda status: Data("c1", status),
    "slots": Slots,
    "pydantic": lambda status: Model(status=status),
    "pydantic extra": lambda status: Model(undeclared=status),
    "pydantic secret": lambda status: Model(status=SecretStr(status)),
    "sqlite row": row,
    "private row": lambda status: Plain(owner="c1", _row=row(status)),
    "private object behind a property": lambda status: Wrapper(Plain(status=status)),
    "private client": lambda status: Plain(owner="c1", status=status, _client=Plain(requests=next(_loads))),
    "orm with a list": lambda status: mapped(status, list),
    "orm with a set": lambda status: mapped(status, set),
    "handles": lambda status: Plain(owner="c1", status=status, lock=threading.Lock(), save=lambda: None, kind=Plain),
    "accessors only": opaque,
    "state as a class": lambda status: Data("c1", type(status, (Plain,), {})(since=1)),
}
