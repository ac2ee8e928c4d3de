"""An argument that could reach anything does not load without a bound, or a reason."""

import pytest

from leastwise import Caller
from tests.policy.faults import faults_of
from tests.support.spies import Spy

TEXT = {"type": "string"}


def policy(args=None, **keys):
    tool = {"effect": "read", "args": args or {}, **keys}
    return {"tools": {"act": tool}, "roles": {"r": {"tools": ["act"]}}}


def loads(project, policy, *tools, **options):
    return "act" in project.guard(policy, tools=tools, **options).session(Caller("c1", roles=["r"])).held


@pytest.mark.parametrize(
    ("name", "schema", "risk"),
    [
        *((name, TEXT, "a path") for name in ("path", "repo_path", "outputDir", "file2", "new_file_name", "cwd")),
        *((name, TEXT, "a URL") for name in ("url", "callbackURL", "base-uri", "webhook")),
        *((name, TEXT, "a command") for name in ("command", "shell_cmd", "full_command_line")),
        *((name, TEXT, "SQL") for name in ("sql", "raw_sql_query")),
        *((name, TEXT, "code") for name in ("code", "script", "python_code")),
        ("directories", {"type": "array", "items": TEXT}, "a path"),
        ("path", {}, "a path"),
        ("path", {"anyOf": [TEXT, {"type": "null"}]}, "a path"),
        ("target", {**TEXT, "format": "uri"}, "a URL"),
        ("target", {**TEXT, "format": "file-path"}, "a path"),
        ("source", {**TEXT, "description": "The file to move"}, "a path"),
        ("query", {**TEXT, "description": "A SQLite SELECT"}, "SQL"),
        ("edits", {"type": "array", "items": {"type": "object", "properties": {"path": TEXT}}}, "a path"),
    ],
)
def test_a_risky_argument_with_no_bound_does_not_load(project, name, schema, risk):
    [fault] = faults_of(project, policy(), tools=[Spy("act", {name: schema})])
    assert f"looks like {risk}, and has no bound" in fault.message
    assert "unbounded: REASON" in fault.hint


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        *((name, TEXT) for name in ("profile", "zip_code", "description", "query", "source", "file_type")),
        ("path", {"enum": ["a", "b"]}),
        ("max_files", {"type": "integer"}),
        ("shell", {"type": "boolean"}),
    ],
)
def test_an_everyday_argument_needs_no_bound(project, name, schema):
    assert loads(project, policy(), Spy("act", {name: schema}))


@pytest.mark.parametrize(
    "rule", [{"under": ["docs"]}, {"one_of": ["a"]}, {"matches": "a"}, {"bind": "a"}, {"unbounded": "a scratch disk"}]
)
def test_a_bound_or_a_reason_settles_it(project, rule):
    assert loads(project, policy({"path": rule}), Spy("act", {"path": TEXT}))


@pytest.mark.parametrize(
    "keys",
    [
        {"args": {"path": {}}},
        {"args": {"path": {"max_length": 100}}},
        {"args": {"path": {"optional": True, "secret": True}}},
        {"args": [{"path": {"under": ["docs"]}}, {}]},
        {"ask": {"unless": {"path": {"under": ["docs"]}}}},
    ],
)
def test_what_only_looks_like_a_bound_does_not(project, keys):
    [fault] = faults_of(project, policy(**keys), tools=[Spy("act", {"path": TEXT})])
    assert "has no bound" in fault.message


def test_a_field_that_the_rule_leaves_no_room_for_needs_no_bound(project):
    act = Spy("act", {"options": {"type": "object", "properties": {"url": TEXT, "title": TEXT}}})
    assert loads(project, policy({"options": {"fields": {"title": {}}}}), act)


def test_roles_may_give_the_bound_only_if_every_holder_does(project):
    act, sections = Spy("act", {"path": TEXT}), policy()
    sections["roles"]["r"]["narrow"] = {"act": {"args": {"path": {"under": ["docs"]}}}}
    assert loads(project, sections, act)

    sections["roles"]["other"] = {"tools": ["act"]}
    [fault] = faults_of(project, sections, tools=[act])
    assert "has no bound" in fault.message


@pytest.mark.parametrize("name", ["command", "sql", "code"])
@pytest.mark.parametrize("ask", [False, {"unless": {"n": {"max": 1}}}])
def test_what_is_executed_must_always_ask_if_it_is_unbounded(project, name, ask):
    act, args = Spy("act", {name: TEXT, "n": "integer"}), {name: {"unbounded": "operators only"}}
    [fault] = faults_of(project, policy(args, ask=ask), tools=[act])
    assert "ask: true" in fault.hint
    assert loads(project, policy(args, ask=True), act)


@pytest.mark.parametrize(
    "arguments",
    [
        {"order_id": TEXT},
        {"orderId": "integer"},
        {"order_ids": {"type": "array", "items": TEXT}},
        {"order": {"type": "object", "properties": {"id": TEXT}}},
    ],
)
def test_an_id_that_one_tool_checks_cannot_go_unchecked_in_another(project, arguments):
    sections = policy() | {"records": {"order": {"belongs": {"owner": "caller.id"}}}}
    sections["tools"]["get"] = {"effect": "read", "args": {"order_id": {"record": "order"}}}
    tools = [Spy("act", arguments), Spy("get", {"order_id": TEXT})]
    [fault] = faults_of(project, sections, tools=tools, records={"order": dict})
    assert "has no owner check, though `get` checks such an id" in fault.message
    assert "record: order" in fault.hint


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        *(("path", p) for p in ("docs/.*", ".*", r"[\w.]+", "[^/]+x", r"\S+\.md", r"a|\x2fetc", "[!-0]+a", "~|a")),
        *(("url", p) for p in ("https://.*", r"https://a\.com.*", "https://api.a.com/.*", r"https://a\.com/?.*")),
        *(("url", p) for p in (r"https://a\.com/x|.*", "/.*", "[a-z.]+")),
    ],
)
def test_a_pattern_that_leaves_a_way_out_is_no_bound(project, name, pattern):
    [fault] = faults_of(project, policy({name: {"matches": pattern}}), tools=[Spy("act", {name: TEXT})])
    assert "and its pattern" in fault.message


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("path", r"^(?:[\w-]+)\.(md|txt)$"), ("url", r"https://a\.com/(x|y)/.*"), ("url", r"/v1/\d+"), ("url", "[a-z]+")],
)
def test_a_pattern_that_leaves_none_is_a_bound(project, name, pattern):
    assert loads(project, policy({name: {"matches": pattern}}), Spy("act", {name: TEXT}))


def test_a_rule_for_urls_does_not_bound_a_path(project):
    rule = policy({"file": {"hosts": ["a.com"]}})
    assert faults_of(project, rule, tools=[Spy("act", {"file": TEXT})])
    assert loads(project, rule, Spy("act", {"file": {**TEXT, "format": "uri"}}))


def test_a_schema_with_endless_risky_places_is_one_fault(project):
    act = Spy("act", {"path": TEXT} | {f"p{n}": {"$ref": "#"} for n in range(100)})
    [fault] = faults_of(project, policy(), tools=[act])
    assert "too many to check" in fault.message
