"""Whether a record belongs to the caller."""

from dataclasses import dataclass, field

from leastwise.core.caller import Caller
from leastwise.core.operands import CallerValue
from leastwise.core.values import as_id, as_members, field_of


@dataclass(frozen=True, slots=True)
class Tie:
    """One field of the record, and what it must be."""

    path: tuple[str, ...]
    wanted: CallerValue | str | int | bool

    def holds(self, record: object, caller: Caller) -> bool:
        found = field_of(record, self.path)
        wanted = caller.value(self.wanted.name) if type(self.wanted) is CallerValue else self.wanted
        if type(found) is str and type(wanted) is str:
            return found == wanted != ""
        if type(self.wanted) is bool:
            return found is wanted
        return not _ids(found).isdisjoint(_ids(wanted))

    def why_not(self, record: object, caller: Caller) -> str:
        name = ".".join(self.path)
        if field_of(record, self.path) is None:
            return f"it has no field `{name}`, or that field is null"
        if type(self.wanted) is CallerValue and not _ids(caller.value(self.wanted.name)):
            return f"the caller has no `{self.wanted.name}` to compare with its {name}"
        return f"its {name} is not {self.wanted}"


def _ids(value: object) -> set[str]:
    return {text for member in as_members(value) if (text := as_id(member)) is not None}


@dataclass(frozen=True, slots=True)
class Ownership:
    """Alternatives, of which one must hold whole. `any` is one alternative with no ties."""

    alternatives: tuple[tuple[Tie, ...], ...]
    line: int = field(compare=False, repr=False)
    _owner_field: str | None = field(init=False, compare=False, repr=False)
    """A field that settles it by holding the caller's id, which is how most records pass."""

    def __post_init__(self) -> None:
        lone = (ties[0] for ties in self.alternatives if len(ties) == 1)
        names = (tie.path[0] for tie in lone if len(tie.path) == 1 and tie.wanted == CallerValue("id"))
        object.__setattr__(self, "_owner_field", next(names, None))

    @property
    def is_any(self) -> bool:
        return self.alternatives == ((),)

    def describes(self, value: object) -> bool:
        """Whether the value has a field that this rule reads, and so is a record, whoever's it is."""
        return any(field_of(value, tie.path) is not None for ties in self.alternatives for tie in ties)

    def broken_tie(self, record: object, caller: Caller) -> str | None:
        """None if the record is the caller's; otherwise a reason why it is not."""
        if self._owner_field and type(record) is dict:
            owner = record.get(self._owner_field)
            if type(owner) is str and owner == caller.id:
                return None
        broken = None
        for ties in self.alternatives:
            for tie in ties:
                if not tie.holds(record, caller):
                    broken = tie
                    break
            else:
                return None
        if broken is None:
            raise AssertionError("an ownership rule with no alternatives must not load")
        return broken.why_not(record, caller)
