"""Faults in the rule for an argument."""

import pytest

from tests.policy.faults import check_only_fault, refund

POLICY = """
version: 1
records:
  order: {belongs: {owner: caller.id}}
tools:
  refund:
    effect: write
    args:
      OWN
roles:
  billing:
    tools: [refund]
    narrow:
      refund:
        args:
          NARROW
"""


def check(project, message, hint, own="{}", narrow="{}"):
    policy = POLICY.replace("OWN", own).replace("NARROW", narrow)
    check_only_fault(project, policy, message, hint, tools=[refund()], records={"order": dict})


FAULTS = [
    ("amuont: {max: 1}", "`refund` has no argument `amuont`", "Did you mean `amount`?"),
    ("lines.amuont: {max: 1}", "has no field `amuont`", "Did you mean `amount`?"),
    ("lines: {each: {fields: {sku: {}, amuont: {}}}}", "has no field `amuont`", "`amount`"),
    ("lines: {each: {fields: {amount: {}}}}", "leaves out `sku`", "sku: {}"),
    ("lines..amount: {max: 1}", "not a dotted name", "single dots"),
    ("amount: 100", "must be a mapping", "key: value"),
    ("amount: {maxx: 1}", "unknown key `maxx`", "Did you mean `max`?"),
    ("amount: {max:100}", "unknown key `max:100`", "space after the colon"),
    ("amount: {max: 1,000}", "unknown key `000`", "no comma"),
    ("amount: {max: '100'}", "but is the text `100`", "no quotes"),
    ("amount: {max: 1_000}", "a finite number", "plain digits"),
    ("amount: {max: .inf}", "a finite number", "plain digits"),
    ("amount: {min: .nan}", "a finite number", "plain digits"),
    ("amount: {max: true}", "a finite number", "plain digits"),
    ("amount: {max: }", "but is empty", "plain digits"),
    ("amount: {min: 10, max: 5}", "`min: 10` is above `max: 5`", "Swap"),
    ("amount: {max: '${LIMIT}'}", "only in connection settings", "hide from review"),
    ("amount: {max: ordr.total}", "not `caller.X` or `KIND.field`", "Did you mean `order`?"),
    ("amount: {max: order.total}", "reads a record that `refund` does not name", "record: order"),
    ("extra.n: {max: 1, matches: a}", "no value of `extra.n` could pass", "Remove one"),
    ("amount: {max_length: 3}", "whose type is number", "fits that type"),
    ("amount: {one_of: ['5']}", "whose type is number", "without quotes"),
    ("amount: {one_of: [1,000]}", "`000` would be read as a number", "quotes"),
    ("amount: {bind: lots}", "whose type is number", "Bind that type"),
    ("amount: {total: {}}", "`total` is empty", "`max`"),
    ("amount: {each: {max: 1}}", "`each` cannot apply", "fits that type"),
    ("tags: {one_of: [a]}", "whose type is array", "`each`"),
    ("tags: {total: {max: 1}}", "`total` cannot apply", "lines.amount"),
    ("tags: {each: {bind: a}}", "cannot be bound like this", "a named argument"),
    ("method: {one_of: [crad]}", "does not take `crad`", "Did you mean `card`?"),
    ("note: {one_of: a}", "must be a list", "[a]"),
    ("note: {one_of: [5]}", "whose type is string", "Put it in quotes"),
    ("note: {one_of: [a, null]}", "a single value", "optional: true"),
    ("note: {one_of: ['']}", "a single value", "optional: true"),
    ("note: {one_of: [caller.team.name]}", "names nothing", "caller.team"),
    ("note: {max_length: 1.5}", "a whole number", "plain digits"),
    ("note: {optional: yes}", "true or false", "are text"),
    ("note: {record: ordre}", "unknown kind of record `ordre`", "Did you mean `order`?"),
    ("note: {unbounded: true}", "must be a reason", "Say why"),
    ("note: {unbounded: ' '}", "must be a reason", "Say why"),
    ("note: {bind: ''}", "an empty value cannot be bound", "caller.X"),
    ("note: {bind: }", "an empty value cannot be bound", "caller.X"),
    ("note: {bind: Caller.id}", "names nothing", "Did you mean `caller.id`?"),
    ("note: {bind: order.owner}", "cannot be bound like this", "caller.X"),
    ("note: {bind: 007}", "`007` would be read as a number", "Put it in quotes"),
    ("note: {bind: +4712345678}", "would be read as a number", "Put it in quotes"),
    ("note: {bind: 'user-{{ caller.id }}'}", "would be taken as plain text", "the whole value"),
    ("extra: {bind: {owner: caller.id}}", "would be taken as plain text", "{bind: caller.id}"),
    ("note: {hosts: ['*']}", "cannot be one of `hosts`", "*.example.com"),
    ("note: {hosts: [example.com/api]}", "cannot be one of `hosts`", "no path"),
    ("note: {hosts: ['example.com:99999']}", "cannot be one of `hosts`", "8080"),
    ("note: {hosts: example.com}", "not `caller.X` or `KIND.field`", "[example.com]"),
    ("note: {domains: ['@example.com']}", "cannot be one of `domains`", "no `@`"),
    ("note: {under: ./docs}", "must be a list", "[./docs]"),
    ("note: {under: ['./docs/*']}", "is a glob, not a path", "the folder itself"),
    ("note: {under: ['${HOME}']}", "only in connection settings", "hide from review"),
    ("note: {under: ['./users/{caller.id}']}", "would be taken as plain text", "the whole value"),
    ("note: {under: ['C:\\docs']}", "cannot be used as a path", "with `/`"),
    ("note: {except: [.env]}", "`except` needs `under`", "Add `under:`"),
    ("note: {folders: true}", "`folders` needs `under`", "Add `under:`"),
    ("note: {under: [./docs], except: [./doc/private]}", "excepts nothing", "from the policy's folder"),
    ("note: {under: [./docs], except: [./private]}", "excepts nothing", "`**/`"),
    *(
        (f"note: {{under: [./docs], except: ['{glob}']}}", "not a glob that we read", "each alternative")
        for glob in ("!keep", "*.{key,pem}", "*/../x", "[^a]*", "[!a]*")
    ),
    *(
        (f"note: {{matches: '{pattern}'}}", reason, "the whole value")
        for pattern, reason in [
            ("(?i)a", "flags, lookaround"),
            ("(?!a).*", "flags, lookaround"),
            (r"(a)\1", r"`\1` is not supported"),
            (r"\bword", r"`\b` is not supported"),
            (r"\p{L}", r"`\p` is not supported"),
            ("*.txt", "nothing to repeat"),
            ("a++", "nothing to repeat"),
            ("a)|(b", "do not pair up"),
            ("[a", "unmatched"),
            ("[[:alpha:]]", "different engines"),
            ("[z-a]", "malformed"),
            ("a{1001}", "at most 1000"),
            ("((a{1000}){1000}){1000}", "too large"),
        ]
    ),
]


@pytest.mark.parametrize("place", ["own", "narrow"])
@pytest.mark.parametrize(("rule", "message", "hint"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_faulty_rule_has_its_line_and_a_hint(project, place, rule, message, hint):
    check(project, message, hint, **{place: f"{rule} # <-"})


@pytest.mark.parametrize(
    ("rule", "message", "hint"),
    [
        ("note: {type: text}", "unknown type `text`", "string"),
        ("note: {type: integer}", "whose type is string", "Make them agree"),
        ("amount: {default: lots}", "whose type is number", "Make them agree"),
        ("amount: {default: .inf}", "must be a finite number", "plain JSON"),
    ],
)
def test_what_a_rule_adds_to_the_schema_must_agree_with_it(project, rule, message, hint):
    check(project, message, hint, own=f"{rule} # <-")


def test_a_role_cannot_change_the_schema(project):
    check(project, "cannot be used under `narrow`", "the tool's own `args`", narrow="note: {default: a} # <-")


@pytest.mark.parametrize(
    ("own", "narrow"),
    [
        ("note: {bind: caller.id}", "note: {bind: admin}"),
        ("extra.owner: {bind: caller.id}", "extra: {bind: {owner: admin}}"),
        ("extra.owner: {bind: caller.id}", "extra: {fields: {owner: {bind: admin}}}"),
        ("extra: {bind: {owner: nobody}}", "extra.owner: {bind: admin}"),
    ],
)
def test_a_role_cannot_rebind_what_the_tool_binds_however_it_is_spelled(project, own, narrow):
    check(project, "already bound on line 8", "in one place", own=own, narrow=f"{narrow} # <-")
