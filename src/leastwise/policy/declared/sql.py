"""Read `databases`, and a tool's `sql`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod

from leastwise.core import limits, times
from leastwise.core.values import JsonObject
from leastwise.policy import vocabulary
from leastwise.policy.declared.needs import WRITES, Need, needs_in
from leastwise.policy.declared.parameters import Complaint, Declared, ParameterReader
from leastwise.policy.declared.sql_text import (
    BadSql,
    Statement,
    has_line_comment,
    names_in,
    statement_in,
    with_fragments,
)
from leastwise.policy.reader import Reader
from leastwise.policy.settings import VARIABLE, read_setting
from leastwise.policy.yaml_nodes import Node

SQLITE_PREFIX = "sqlite:///"
POSTGRES_PREFIXES = ("postgresql://", "postgres://")
HOW_TO_WRITE_A_URL = "Write it like postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///shop.db."

_LARGEST_INTEGER = 2**63 - 1

type Choice = tuple[str | None, ...]


@dataclass(frozen=True)
class DatabaseSettings:
    name: str
    url: str = field(repr=False)
    pool_size: int
    idle_seconds: float
    recheck_seconds: float
    line: int = field(compare=False)
    variables: Mapping[str, int] = field(compare=False)


@dataclass(frozen=True)
class Sql(Declared):
    database: str
    text: str
    most_changed: int | None
    """None for a tool that only reads."""
    stated_needs: frozenset[Need] | None = field(repr=False)
    choosers: tuple[str, ...] = field(compare=False, repr=False)
    statements: Mapping[Choice, Statement] = field(compare=False, repr=False)
    """One for each combination of the values of the `choosers`."""

    @property
    def writes(self) -> bool:
        return self.most_changed is not None

    @property
    def identity(self) -> JsonObject:
        """All that its needs rest on."""
        choices = {name: sorted(set(self.parameters[name].choices.values())) for name in self.choosers}
        return {"sql": self.text.strip(), **({"choices": choices} if choices else {}), "writes": self.writes}

    def choice(self, arguments: JsonObject) -> Choice:
        return tuple(map(arguments.get, self.choosers))

    def complaint(self, arguments: JsonObject) -> Complaint | None:
        for name, value in arguments.items():
            items = value if type(value) is list else (value,)
            if any(type(item) is int and not -_LARGEST_INTEGER - 1 <= item <= _LARGEST_INTEGER for item in items):
                return (name,), "it is too large for a database"
        return super().complaint(arguments)


def read_databases(read: Reader, section: Mapping[str, Node]) -> dict[str, DatabaseSettings]:
    return {name: _database(read, name, node) for name, node in section.items()}


def _database(read: Reader, name: str, node: Node) -> DatabaseSettings:
    variables: dict[str, int] = {}
    if isinstance(node.value, str):  # The usual fault would quote it, password and all.
        read.faults.add(node.line, f"the database `{name}` must be a mapping", f"Write `{name}: {{url: ...}}`.")
        node = Node({"url": node}, node.line)
    keys = read.mapping(node, f"the database `{name}`", vocabulary.DATABASE, "url")
    url = read_setting(read, keys["url"], "`url`", variables) if "url" in keys else None
    if url is not None and not (VARIABLE.match(url) or url.startswith((SQLITE_PREFIX, *POSTGRES_PREFIXES))):
        read.faults.add(keys["url"].line, f"the `url` of `{name}` names no database that we know", HOW_TO_WRITE_A_URL)
    pool = read.mapping(keys.get("pool"), "`pool`", vocabulary.POOL)
    idle, recheck = read.duration(pool.get("idle"), "`idle`"), read.duration(keys.get("recheck"), "`recheck`")
    return DatabaseSettings(
        name=name,
        url=url or "",
        pool_size=read.size(pool.get("max"), "`max`", limits.DATABASE_CONNECTIONS),
        idle_seconds=idle / times.SECOND if idle else limits.POOL_IDLE_SECONDS,
        recheck_seconds=(recheck or times.HOUR) / times.SECOND,
        line=node.line,
        variables=variables,
    )


def read_sql(read: Reader, keys: Mapping[str, Node], args: ParameterReader, database: str, *, writes: bool) -> Sql:
    node = keys["sql"]
    text = read.text(node, "`sql`") or ""
    choosers: tuple[str, ...] = ()
    statements: dict[Choice, Statement] = {}
    try:
        if node.is_folded and has_line_comment(text):
            raise BadSql("has a `--` comment in lines that YAML joins, so it hides what follows", "Write `sql: |`.")
        choosers = tuple(name for name in names_in(text) if name in args.parameters and args.parameters[name].choices)
        statements = _statements(text, choosers, args) if text else {}
        for name in (*choosers, *(slot.name for statement in statements.values() for slot in statement.slots)):
            args.use(name, f":{name}", node.line)
        args.check_all_are_used(":NAME", "Inside quotes, it is plain text.")
    except BadSql as bad:
        read.faults.add(node.line, f"the `sql` {bad}", bad.hint)
    most_changed = _most_changed(read, keys, writes=writes)
    needs = _needs(read, keys["needs"], writes=writes) if "needs" in keys else None
    return Sql(args.parameters, args.schema, database, text, most_changed, needs, choosers, statements)


def _statements(text: str, choosers: tuple[str, ...], args: ParameterReader) -> dict[Choice, Statement]:
    parameters = [args.parameters[name] for name in choosers]
    options: list[dict[str | None, str]] = [
        {**it.choices, **({None: ""} if it.may_be_absent else {})} for it in parameters
    ]
    if prod(map(len, options)) > limits.ALTERNATIVES:
        raise BadSql(f"has more than {limits.ALTERNATIVES} combinations of `choices`", "Split the tool in two.")
    lists = [name for name, parameter in args.parameters.items() if parameter.type == "array"]
    statements = {}
    for choice in product(*options):
        fragments = {name: texts[value] for name, texts, value in zip(choosers, options, choice, strict=True)}
        statements[choice] = statement_in(with_fragments(text, fragments), lists)
    return statements


def _most_changed(read: Reader, keys: Mapping[str, Node], *, writes: bool) -> int | None:
    node = keys.get("max_changed_rows")
    if node is not None and not writes:
        read.faults.add(node.line, "a `read` tool changes no rows", "Remove `max_changed_rows`, or change `effect`.")
    elif node is None and writes:
        hint = "Add `max_changed_rows: 1`, or as many as one call may change. Past that, it is rolled back."
        read.faults.add(keys["sql"].line, "a `sql` tool that is not `read` must say how many rows it may change", hint)
    elif node is not None and (type(node.value) is not int or node.value < 0):
        read.wrong(node, "`max_changed_rows`", "a whole number, 0 or more", "Write plain digits.")
    elif node is not None:
        return int(node.value)
    return 0 if writes else None


def _needs(read: Reader, node: Node, *, writes: bool) -> frozenset[Need]:
    needs: set[Need] = set()
    for kind, listed in read.mapping(node, "`needs`", vocabulary.NEEDS).items():
        if kind in WRITES and not writes:
            read.faults.add(listed.line, f"a `read` tool cannot need `{kind}`", "Remove it, or change `effect`.")
        try:
            needs.update(needs_in(kind, listed.unwrapped()))
        except ValueError as error:
            read.faults.add(listed.line, str(error), "Write it like {select: {orders: [id, total]}, delete: [carts]}.")
    return frozenset(needs)
