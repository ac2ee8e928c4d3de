"""Arguments that must not be left open by oversight. `docs/policy.md` lists the names and formats."""

import re
from collections.abc import Iterator, Mapping
from itertools import product

from leastwise.core.bounds import Fields, RecordId
from leastwise.core.definitions import Definition
from leastwise.core.rules import Clause
from leastwise.core.selectors import Selector, Step, names_on, spell
from leastwise.core.shapes import Shape
from leastwise.core.values import MISSING
from leastwise.policy.faults import Faults
from leastwise.policy.model import Policy, PolicyTool, Rule

_LEVELS_SEARCHED = 4

# By how the name ends, so `repo_path`, `callbackUrl` and `file2` count. A plural counts as its singular.
_LAST_WORDS = {
    "path": (
        *("path", "pathname", "file", "file_name", "filename", "filepath"),
        *("dir", "dirname", "dirpath", "directory", "directorie", "folder", "cwd", "workdir"),
    ),
    "URL": ("url", "uri", "href", "endpoint", "webhook"),
    "command": ("command", "cmd", "command_line", "cmdline", "argv", "shell"),
    "SQL": ("sql", "sql_query", "sql_statement"),
    "code": ("script", "javascript", "source_code", "python_code"),
}
_WHOLE_NAMES = {"code": ("code",)}
# Everyday words, which count only if the tool's own name or description bears them out.
_IN_CONTEXT = {
    "path": (("source", "destination", "src", "dst", "dest"), re.compile(r"\b(file|folder|director|path)")),
    "SQL": (("query", "statement"), re.compile(r"\b(sql|sqlite|mysql|postgres|postgresql)\b")),
}
_FORMATS = {
    "path": ("path", "file-path", "directory-path"),
    "URL": ("uri", "url", "iri", "uri-reference", "iri-reference"),
}
_EXECUTED = ("command", "SQL", "code")

_BOUNDED_BY = {"record": ("one_of", "record")}
_ANY_BOUND = ("one_of", "record", "matches", "under", "hosts", "domains")
_EXAMPLES = {"path": "under: [./docs]", "URL": "hosts: [api.example.com]"}


def check_risks(policy: Policy, definitions: Mapping[str, Definition], faults: Faults) -> None:
    ids = _record_ids(policy)
    held = {tool for role in policy.roles.values() for tool in role.tools | role.grantable}
    only_load = {kind.lookup.tool for kind in policy.records.values() if kind.lookup} - held
    for name, definition in definitions.items():
        tool = policy.tools[name]
        if name in only_load or not all(rule.sound for rule in policy.rules(name)):
            continue
        context = _words(f"{name} {definition.listing['name']} {definition.listing.get('description')}")
        for selector, shape in _open_values(definition.arguments, ()):
            if risk := _risk(selector, shape, context, ids):
                for rules in policy.stacks(name):
                    _check(tool, rules, selector, risk, ids, faults)


def _record_ids(policy: Policy) -> dict[str, tuple[str, str]]:
    """For each name that holds a record's id somewhere: the kind, and a tool that says so."""
    return {
        _stem(constraint.selector): (bound.kind, tool)
        for tool in sorted(policy.tools)
        for rule in policy.rules(tool)
        for clause in rule.layer.clauses
        for constraint in clause.constraints
        for bound in constraint.bounds
        if isinstance(bound, RecordId)
    }


def _words(text: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", " ", text).lower().strip()


def _stem(selector: Selector) -> str:
    """`orderIds` and `order_id` are one name. A nested `id` says nothing without the object it is in."""
    names = names_on(selector)
    stem = _words(names[-1]).replace(" ", "_").removesuffix("s")
    return f"{_stem(names[:-1])}_id" if stem == "id" and len(names) > 1 else stem


def _open_values(shape: Shape, selector: Selector) -> Iterator[tuple[Selector, Shape]]:
    """Every named value that the schema leaves free, as opposed to listing its choices."""
    for name, child in shape.properties.items():
        place = (*selector, name)
        if "array" in child.types and "string" not in child.types:
            place, child = (*place, Step.EACH), child.items.through_lists()
        if child.types & {"string", "integer"} and child.choices is None:
            yield place, child
        if len(names_on(place)) < _LEVELS_SEARCHED:
            yield from _open_values(child, place)


def _risk(selector: Selector, shape: Shape, context: str, ids: Mapping[str, object]) -> str | None:
    stem = _stem(selector)
    if stem in ids:
        return "record"
    if "string" not in shape.types:
        return None
    description = shape.keyword("description")
    context += "" if description is MISSING else f" {_words(str(description))}"
    ending = f"_{stem.rstrip('0123456789_')}"
    found = [risk for risk, words in _LAST_WORDS.items() if any(ending.endswith(f"_{word}") for word in words)]
    found += [risk for risk, names in _WHOLE_NAMES.items() if stem in names]
    found += [risk for risk, formats in _FORMATS.items() if shape.keyword("format") in formats]
    found += [risk for risk, (names, clue) in _IN_CONTEXT.items() if stem in names and clue.search(context)]
    return found[0] if found else None


def _check(
    tool: PolicyTool,
    rules: tuple[Rule, ...],
    selector: Selector,
    risk: str,
    ids: Mapping[str, tuple[str, str]],
    faults: Faults,
) -> None:
    names, keys = names_on(selector), _BOUNDED_BY.get(risk, _ANY_BOUND)
    routes = product(*(rule.layer.clauses for rule in rules))
    if all(any(_bounds(clause, names, keys) for clause in clauses) for clauses in routes):
        return
    mentions = [m for rule in rules for m in rule.mentions if _leads_to(m.selector, names)]
    subject, line = f"`{spell(selector)}` of `{tool.name}`", mentions[-1].line if mentions else tool.line
    if not any(mention.unbounded for mention in mentions):
        example = _EXAMPLES.get(risk, "one_of: [...]")
        message = f"{subject} looks like {'' if risk in ('SQL', 'code') else 'a '}{risk}, and has no bound"
        if risk == "record":
            kind, other = ids[_stem(selector)]
            example, message = f"record: {kind}", f"{subject} has no owner check, though `{other}` checks such an id"
        example = f"each: {{{example}}}" if selector[-1] is Step.EACH else example
        hint = f"Under `args`, add `{'.'.join(names)}: {{{example}}}`, or say why not with `unbounded: REASON`."
        faults.add(line, message, hint)
    elif risk in _EXECUTED and not any(rule.layer.ask and not rule.layer.ask.unless for rule in rules):
        faults.add(
            line, f"{subject} runs whatever {risk} the model writes", "Add `ask: true` to the tool, or bound it."
        )


def _leads_to(selector: Selector, names: tuple[str, ...]) -> bool:
    own = names_on(selector)
    return own == names[: len(own)]


def _bounds(clause: Clause, names: tuple[str, ...], keys: tuple[str, ...]) -> bool:
    """Whether the clause bounds the value, fills it in, or leaves no room for it among the `fields`."""
    for constraint in clause.constraints:
        own = names_on(constraint.selector)
        for bound in constraint.bounds if _leads_to(constraint.selector, names) else ():
            if bound.key in keys if own == names else isinstance(bound, Fields) and names[len(own)] not in bound.names:
                return True
    return any(_leads_to(bind.selector, names) for bind in clause.binds)
