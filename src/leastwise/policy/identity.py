"""The policy's `identity`: whose tokens the HTTP gateway trusts, and what their claims mean."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    path: tuple[str, ...]
    table: Mapping[str, tuple[str, ...]] | None = None
    """The policy's names for each of the provider's values. A value that is not here gives nothing."""

    def __str__(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class Claims:
    id: Claim
    roles: Claim
    tenant: Claim | None
    agent: Claim | None
    attrs: Mapping[str, Claim]


@dataclass(frozen=True)
class Identity:
    """It holds no line numbers, so one that a reload left alone is equal to what it was."""

    issuer: str
    audience: str
    jwks: str | None
    algorithms: tuple[str, ...]
    scopes: tuple[str, ...]
    claims: Claims
