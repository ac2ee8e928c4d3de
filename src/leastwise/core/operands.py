"""Values that a rule names instead of spelling out: `caller.tenant`, `order.total`."""

from dataclasses import dataclass

from leastwise.core.values import field_of
from leastwise.core.world import Scope


@dataclass(frozen=True, slots=True)
class CallerValue:
    name: str

    def readings(self, scope: Scope) -> list[object]:
        return [scope.caller.value(self.name)]

    def __str__(self) -> str:
        return f"the caller's {self.name}"


@dataclass(frozen=True, slots=True)
class RecordValue:
    kind: str
    path: tuple[str, ...]

    @property
    def name(self) -> str:
        """As a policy writes it."""
        return ".".join((self.kind, *self.path))

    def readings(self, scope: Scope) -> list[object]:
        """The field in each record of this kind that the call names. A bound must hold for them all."""
        return [field_of(it, self.path) for (kind, _), it in scope.records.items() if kind == self.kind] or [None]

    def __str__(self) -> str:
        return f"the {self.kind}'s {'.'.join(self.path)}"


type Reference = CallerValue | RecordValue
