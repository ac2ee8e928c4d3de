"""Compare what a login holds with what its tools need."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from leastwise.core.values import listing
from leastwise.policy.declared.needs import EVERY_COLUMN, Need
from leastwise.tools.sql.postgres.catalog import Catalog, Power, makes_large_objects
from leastwise.tools.sql.postgres.grants import Grant
from leastwise.tools.sql.probes import by_table
from leastwise.tools.sql.review import Finding

_NAMES_SHOWN = 4
_SPARE_IT = "If anything else uses this login, leave it as it is: `leastwise db plan --admin URL` plans a new one."
_HARMLESS_SETTING = re.compile(
    r"\w+_timeout=(?!0+[a-z]*$).*|default_transaction_read_only=(?:on|true|yes|1)"
    r"|(?:work_mem|temp_file_limit|timezone|application_name|log_\w+|pgaudit\.\w+)=.*",
    re.IGNORECASE,
)
# Set for everyone, these switch checks off or say who is calling.
_HARMFUL_SETTING = re.compile(
    r"lo_compat_privileges=(?!off|false|no|0).*|session_replication_role=replica|leastwise\..*", re.IGNORECASE
)


class _Extra(NamedTuple):
    what: str
    fix: tuple[str, ...]
    through: str | None = None
    hint: str = ""


class Comparison:
    def __init__(self, catalog: Catalog, login: str, needs: Collection[Need], siblings: Collection[str]) -> None:
        """`siblings` are databases whose own reviews answer for them."""
        self._spell = catalog.spell
        self._login = catalog.spell.name(login)
        self._database = catalog.database
        self._needs = needs
        self._by_name = by_table(needs)
        self._siblings = {*siblings, *map(catalog.spell.name, siblings)}

    def beyond_needs(self, grants: list[Grant], powers: list[Power]) -> Iterator[Finding]:
        if superuser := next((power for power in powers if power.is_own_superuser), None):
            # The cluster cannot do without its first.
            fix = () if superuser.detail == "first" else (f"ALTER ROLE {self._login} NOSUPERUSER;",)
            yield Finding("excess", f"{self._login} is a SUPERUSER", fix, _SPARE_IT)
            return
        extras = list(self._in_powers(powers))
        stock: dict[str, list[_Extra]] = {}
        for _, group in groupby(sorted(grants, key=_but_column), _but_column):
            same = list(group)
            if (extra := self._in_grant(same)) is None:
                continue
            if topic := _stock_topic(same[0], self._database):
                stock.setdefault(topic, []).append(extra._replace(what=same[0].name))
            else:
                extras.append(extra)
        yield from (
            Finding("excess", f"{self._login} {it.what}", it.fix, it.hint) for it in extras if it.through is None
        )
        yield from self._memberships(extras, powers)
        for topic, found in sorted(stock.items()):
            names = listing(dict.fromkeys(extra.what for extra in found), _NAMES_SHOWN)
            yield Finding("advice", f"every role may {topic}: {names}", tuple(it for e in found for it in e.fix))

    def lacking(self, grants: list[Grant]) -> Iterator[Finding]:
        held = {grant.meets for grant in grants}
        lacking = {need for need in self._needs if need not in held and need._replace(column=EVERY_COLUMN) not in held}
        for privilege, statement in zip(
            self._spell.privileges(lacking), self._spell.granting(lacking, self._login), strict=True
        ):
            yield Finding("fault", f"{self._login} lacks {privilege}, which a tool needs", (statement,))

    def _in_grant(self, same: list[Grant]) -> _Extra | None:
        """Entries that differ only in their column."""
        grant, need = same[0], same[0].meets
        named = [it.column for it in same if it.column]
        needed = {it.column for it in self._by_name.get(grant.name, ()) if need and it.kind == need.kind}
        beyond = [column for column in named or grant.columns if column not in needed]
        source = " through PUBLIC" * (grant.grantee == "PUBLIC")
        may_connect = (grant.kind, grant.privilege) == ("DATABASE", "CONNECT")
        if EVERY_COLUMN in needed or (needed and not beyond) or (may_connect and self._is_own(grant.name)):
            if not grant.is_grantable:
                return None
            what = f"can pass on {self._spell.on(grant.privilege, grant.kind, grant.name, named)} (WITH GRANT OPTION)"
            return _Extra(what, (self._spell.revoking(grant, named, only_option=True),), grant.through)
        if grant.kind.startswith("FUTURE "):
            what = f"will get {grant.privilege} on {grant.kind.lower()}{source} (default privileges {grant.name})"
            return None if grant.is_stock else _Extra(what, (self._spell.revoking(grant),), grant.through)
        fix = [self._spell.revoking(grant, beyond if named else ())]
        if need and needed and not named:  # That takes the needed columns too.
            fix += self._spell.granting((need._replace(column=column) for column in needed), self._login)
        what = self._spell.on(grant.privilege, grant.kind, grant.name, beyond if needed or named else ())
        return _Extra(f"has {what}{' (SECURITY DEFINER)' * grant.runs_as_owner}{source}", tuple(fix), grant.through)

    def _is_own(self, database: str) -> bool:
        return database == self._database or database in self._siblings

    def _in_powers(self, powers: list[Power]) -> Iterator[_Extra]:
        owned: dict[str | None, list[str]] = {}
        for kind, name, detail, through in powers:
            if kind == "attribute":
                yield _Extra(f"has {name}", (f"ALTER ROLE {self._login} NO{name};",), through)
            elif kind == "predefined role":
                yield _Extra(f"has the powers of {name}", (), through)
            elif kind == "admin option":
                yield _Extra(f"can grant the role {name} (ADMIN OPTION)", (), through)
            elif kind == "ownership":
                owned.setdefault(through, []).append(name)
            elif kind == "other database" and name not in self._siblings:
                fix = f"REVOKE CONNECT ON DATABASE {detail} FROM PUBLIC, {self._login};"
                yield _Extra(f"holds privileges in the database {detail}, and may connect to it", (fix,), through)
            elif kind == "server setting":
                yield _Extra(f"is under {name} = on", (f"ALTER DATABASE {self._database} SET {name} = off;",))
            elif _is_harmful(kind, name):
                setting = name.partition("=")[0]  # Its value may be a secret.
                yield _Extra(
                    f"starts with its own value of {setting}", (f"ALTER {detail} RESET {self._spell.name(setting)};",)
                )
        for through, names in owned.items():
            fix = f"REASSIGN OWNED BY {self._login} TO CURRENT_USER;"
            yield _Extra(f"owns {listing(names, _NAMES_SHOWN)}", (fix,), through, _SPARE_IT)

    def _memberships(self, extras: list[_Extra], powers: list[Power]) -> Iterator[Finding]:
        for role in sorted({extra.through for extra in extras if extra.through}):
            what = listing((extra.what for extra in extras if extra.through == role), _NAMES_SHOWN)
            cascade = " CASCADE" * any((power.kind, power.through) == ("admin option", role) for power in powers)
            grantors = (power.detail for power in powers if (power.kind, power.name) == ("membership", role))
            fix = tuple(f"REVOKE {role} FROM {self._login}{grantor}{cascade};" for grantor in grantors)
            yield Finding("excess", f"{self._login} is a member of {role}, and so {what}", fix)


def _but_column(grant: Grant) -> tuple[object, ...]:
    whose = grant.grantee, grant.through or "", grant.grantor or "", grant.is_grantable
    return grant.kind, grant.name, grant.privilege, grant.column is None, *whose


def _is_harmful(kind: str, setting: str) -> bool:
    if kind == "setting":
        return not _HARMLESS_SETTING.fullmatch(setting)
    return kind == "common setting" and bool(_HARMFUL_SETTING.fullmatch(setting))


def _stock_topic(grant: Grant, database: str) -> str | None:
    """For what PostgreSQL or an extension gives to PUBLIC unasked, and that reaches none of a user's data."""
    if not grant.is_stock or grant.runs_as_owner:
        return None
    if grant.kind == "DATABASE":
        return "create temporary tables in this database" if grant.name == database else "use other databases"
    if makes_large_objects(grant):
        return "store large objects"
    return {"ROUTINE": "run functions that no tool needs", "SCHEMA": "look into schemas that no tool needs"}.get(
        grant.kind, "read what an extension shares"
    )
