"""Needs as GRANT statements, and grants as the needs that they meet."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from leastwise.policy.declared.needs import BY_COLUMN, EVERY_COLUMN, Need, as_document
from leastwise.tools.sql.probes import quoted

_WORDS = {
    "delete": ("DELETE", "TABLE"),
    "sequences": ("USAGE", "SEQUENCE"),
    "functions": ("EXECUTE", "ROUTINE"),
    "schemas": ("USAGE", "SCHEMA"),
}
_KINDS = {words: kind for kind, words in _WORDS.items()} | {
    (kind.upper(), holder): kind for kind in BY_COLUMN for holder in ("TABLE", "SEQUENCE")
}


class Grant(NamedTuple):
    kind: str
    """As GRANT spells it after ON."""
    name: str
    column: str | None
    privilege: str
    is_grantable: bool
    grantee: str
    through: str | None
    """The login's own membership that leads to the grantee."""
    grantor: str | None
    """Unless it is the owner."""
    is_stock: bool
    is_built_in: bool
    runs_as_owner: bool
    columns: list[str]
    """For a grant on a whole table."""

    @property
    def meets(self) -> Need | None:
        kind = _KINDS.get((self.privilege, self.kind))
        return Need(kind, self.name, self.column or EVERY_COLUMN) if kind else None


class Speller:
    def __init__(self, keywords: Collection[str]) -> None:
        self._keywords = keywords

    def name(self, name: str) -> str:
        return name if re.fullmatch("[a-z_][a-z0-9_]*", name) and name not in self._keywords else quoted(name)

    def on(self, privilege: str, kind: str, name: str, columns: Iterable[str] = ()) -> str:
        """A privilege as it stands between GRANT and TO."""
        listed = ", ".join(map(self.name, columns))
        return f"{privilege}{f' ({listed})' * bool(listed)} ON {'' if kind == 'TABLE' else f'{kind} '}{name}"

    def privileges(self, needs: Iterable[Need]) -> Iterator[str]:
        for kind, listed in as_document(needs).items():
            for name in listed:
                if kind in _WORDS:
                    yield self.on(*_WORDS[kind], name)
                else:
                    yield self.on(kind.upper(), "TABLE", name, () if listed[name] == "all" else listed[name])

    def granting(self, needs: Iterable[Need], role: str) -> list[str]:
        return [f"GRANT {privilege} TO {role};" for privilege in self.privileges(needs)]

    def revoking(self, grant: Grant, columns: Iterable[str] = (), *, only_option: bool = False) -> str:
        if grant.kind.startswith("FUTURE "):
            future = grant.kind.removeprefix("FUTURE ")
            return f"ALTER DEFAULT PRIVILEGES {grant.name} REVOKE {grant.privilege} ON {future} FROM {grant.grantee};"
        what = "GRANT OPTION FOR " * only_option + self.on(grant.privilege, grant.kind, grant.name, columns)
        statement = f"REVOKE {what} FROM {grant.grantee}{' CASCADE' * grant.is_grantable};"
        # Only whoever granted it can take it back.
        return f"SET ROLE {grant.grantor}; {statement} RESET ROLE;" if grant.grantor else statement
