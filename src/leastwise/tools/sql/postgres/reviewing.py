"""Read back all that a login can do, and hold it to what its tools need."""

from collections.abc import Collection, Iterator

from leastwise.core.values import listing
from leastwise.policy.declared.needs import Need
from leastwise.tools.sql import probes
from leastwise.tools.sql.postgres import trials
from leastwise.tools.sql.postgres.catalog import Catalog, Power
from leastwise.tools.sql.postgres.comparing import Comparison
from leastwise.tools.sql.postgres.grants import Grant
from leastwise.tools.sql.postgres.link import Refused
from leastwise.tools.sql.postgres.statements import queries_of
from leastwise.tools.sql.review import Finding, Review, Wants

WAY_ROUND = "the way round "
ROUND_HINT = "It shows every caller's rows, unless no superuser owns it and the table has FORCE ROW LEVEL SECURITY."


def review_login(catalog: Catalog, wants: Wants, siblings: Collection[str], *, probing: bool) -> Review:
    review = Review(catalog.login, catalog.release)
    planned = {name: wants.planned(name) for name in wants.tools}
    needs = {
        name: catalog.resolved(sql.stated_needs or ()).union(planned[name] or ()) for name, sql in wants.tools.items()
    }
    review.needs = frozenset().union(*needs.values())
    grants, powers = catalog.grants(catalog.login), catalog.powers(catalog.login)
    review.grants = [*map(_as_evidence, powers), *map(_as_evidence, grants)]
    comparison = Comparison(catalog, catalog.login, review.needs, siblings)
    review.findings += comparison.beyond_needs(grants, powers)
    if any(power.is_own_superuser for power in powers):
        return review
    pinned = frozenset[Need]().union(*(needs[name] for name in needs if planned[name] is not None))
    review.structure = catalog.structure(catalog.login, pinned)
    review.findings += wants.changes(review.structure, catalog.release)
    review.findings += comparison.lacking(grants)
    if probing:
        review.findings += _advice(catalog, review, [name for name in needs if needs[name] and planned[name] is None])
        review.findings += _tools_that_cannot_run(catalog, wants)
        # What an extension shares with everyone is already advice.
        tables = probes.by_table({*review.needs, *(grant.meets for grant in grants if grant.is_stock and grant.meets)})
        statements = (
            statement
            for table, columns in catalog.tables()
            for statement in probes.forbidden(tables.get(table, ()), table, columns)
        )
        review.probes = trials.probe(catalog, statements)
        review.findings += probes.findings_in(review.probes)
    return review


def _advice(catalog: Catalog, review: Review, unpinned: list[str]) -> Iterator[Finding]:
    for name in catalog.structure(catalog.login, review.needs) if unpinned else review.structure:
        if name.startswith(WAY_ROUND):
            yield Finding("advice", f"a tool takes {name}", hint=ROUND_HINT)
    if unpinned:
        problem = f"a change to the views, triggers and row policies behind {listing(unpinned)} would not show"
        yield Finding("advice", problem, hint="Record them with `leastwise db plan`, which needs no --admin for that.")


def _tools_that_cannot_run(catalog: Catalog, wants: Wants) -> Iterator[Finding]:
    for name, sql in wants.tools.items():
        for query in queries_of(name, sql):
            try:
                with catalog.connection.transaction(force_rollback=True):
                    catalog.connection.execute(trials.HARMLESSLY)
                    trials.explain(catalog, query)
            except Refused as refusal:
                yield Finding("fault", f"`{name}` cannot run: {query.named(str(refusal))}")
                break


def _as_evidence(found: Grant | Power) -> dict[str, object]:
    if isinstance(found, Power):
        name = found.name.partition("=")[0] if found.kind.endswith("setting") else found.name
        fields = {"kind": found.kind, "name": name, "through": found.through}
    else:
        fields = {"kind": found.kind.lower(), "name": found.name, "column": found.column, "privilege": found.privilege}
        fields |= {"to": found.grantee, "through": found.through, "option": "grant" * found.is_grantable}
    return {key: value for key, value in fields.items() if value}
