"""The SQL that makes a planned role, for a person to review and apply."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from leastwise.core.values import printable
from leastwise.policy.declared.needs import Need
from leastwise.tools.sql.postgres.catalog import Catalog
from leastwise.tools.sql.postgres.comparing import Comparison
from leastwise.tools.sql.review import OFF, Finding


@dataclass(frozen=True)
class Script:
    catalog: Catalog
    role: str
    exists: bool
    needs: Collection[Need]
    structure: Mapping[str, str]
    siblings: Collection[str]
    strict: bool
    database: str
    """The one that the tools use, of which the catalog's may be a copy."""

    def lines(self) -> Iterator[str]:
        catalog, role = self.catalog, self.catalog.spell.name(self.role)
        grants = catalog.grants(self.role)
        comparison = Comparison(catalog, self.role, self.needs, self.siblings)
        findings = list(comparison.beyond_needs(grants, catalog.powers(self.role)))
        if not self.exists:
            yield f"CREATE ROLE {role} LOGIN;"
        # Before the grants, since revoking a whole table takes its columns too.
        yield from _fixing("Beyond what the tools need. Check that nothing else relies on it.", findings, "excess")
        public = [grant for grant in grants if grant.grantee == "PUBLIC"]
        given = {grant.meets for grant in public if grant.kind in ("SCHEMA", "ROUTINE")}
        yield ""
        if not any((it.kind, it.name, it.privilege) == ("DATABASE", self.database, "CONNECT") for it in public):
            yield f"GRANT CONNECT ON DATABASE {self.database} TO {role};"
        yield from catalog.spell.granting(set(self.needs) - given, role)
        if behind := [
            name for name, digest in self.structure.items() if digest != OFF and not name.startswith("the set of")
        ]:
            yield from ("", "-- The tools also rest on these. A change to one withholds them until you plan again.")
            yield from (_comment(f"  {name}") for name in behind)
        advice = _fixing("Stock grants that reach no data. Revoking them affects every role.", findings, "advice")
        yield from (
            line if self.strict or not line or line.startswith("--") else _comment(f"  {line}") for line in advice
        )


def _fixing(heading: str, findings: list[Finding], severity: str) -> Iterator[str]:
    if chosen := [finding for finding in findings if finding.severity == severity]:
        yield from ("", f"-- {heading}")
    for finding in chosen:
        yield _comment(
            f"{finding.problem[0].upper() if severity == 'advice' else finding.problem[0]}{finding.problem[1:]}"
        )
        yield from (statement for statement in finding.fix if not statement.startswith("GRANT "))


def _comment(text: str) -> str:
    """A line break in a name would end the comment."""
    return f"-- {printable(text)}"
