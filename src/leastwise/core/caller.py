"""The person an agent acts for."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from uuid import UUID

from leastwise.core.values import as_id

_OWN_FIELDS = ("id", "roles", "tenant")


@dataclass(frozen=True, init=False)
class Caller:
    """Who a session acts for. It comes from the host, never from anything the model wrote.

    A policy reads `caller.id`, `caller.roles`, `caller.tenant` and, for each key of `attrs`, `caller.KEY`.
    """

    id: str
    roles: tuple[str, ...]
    tenant: str | None
    attrs: Mapping[str, object] = field(hash=False)

    def __init__(
        self,
        id: str | int | UUID,  # noqa: A002
        roles: Iterable[str] = (),
        tenant: str | int | UUID | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> None:
        if as_id(id) is None:
            raise ValueError(f"a caller's id must be text or an integer, and not empty: got {id!r}")
        if tenant not in (None, "") and as_id(tenant) is None:
            raise ValueError(f"a caller's tenant must be text or an integer: got {tenant!r}")
        if attrs and (taken := [name for name in _OWN_FIELDS if name in attrs]):
            raise ValueError(f"{taken[0]} is an argument of Caller, so it cannot be in attrs")
        object.__setattr__(self, "id", as_id(id))
        object.__setattr__(self, "roles", names_in(roles, "roles"))
        object.__setattr__(self, "tenant", as_id(tenant))
        object.__setattr__(self, "attrs", frozendict(deepcopy(dict(attrs)) if attrs else {}))

    def value(self, name: str) -> object:
        """What `caller.NAME` stands for, or None."""
        return self.id if name == "id" else getattr(self, name) if name in _OWN_FIELDS else self.attrs.get(name)


def names_in(names: Iterable[str], what: str) -> tuple[str, ...]:
    """Names from the host, sorted. A bare string is refused: it would be read as its letters."""
    if isinstance(names, str):
        raise TypeError(f"{what} takes a list of names: write {what}=[{names!r}]")
    unique = set(names)
    if not all(isinstance(name, str) for name in unique):
        raise TypeError(f"{what} takes a list of names, each a string")
    return tuple(sorted(unique))
