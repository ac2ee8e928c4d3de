"""Faults in a declared tool show at load, with their line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.policy.declared.sql_text import BadSql, statement_in
from tests.library.setups import USER
from tests.policy.faults import MARK, check_only_fault, faults_of

START = "version: 1\ndatabases: {shop: {url: 'sqlite:///shop.db'}}\ntools:\n  run:\n"
SQL = "effect: read\ndatabase: shop\n"
WRITE = "effect: write\ndatabase: shop\n"
ID = "args: {id: {type: integer}}\n"
TEXT = "args: {text: {type: string}}\n"
MAYBE = "args: {text: {type: string, optional: true}}\n"
MAYBE_AND_BOUND = "args: {text: {type: string, optional: true}, user: {bind: caller.id}}\n"
GET = "effect: read\n"
RUN = "effect: read\nsandbox: none\n"

# The last line of each is the one at fault.
FAULTS = [
    (f"{SQL}sql: COMMIT; INSERT INTO t VALUES (1)", "several statements", "Keep one"),
    (f"{SQL}{ID}sql: SELECT * FROM t WHERE id = :idd", "`:idd` is not an argument", "Did you mean `id`?"),
    (f"{SQL}sql: SELECT :name", "`:name` is not an argument", "`name: {type: string}`"),
    (f"{SQL}sql: SELECT 1\n{ID}", "never uses `id`", "Write `:id`"),
    (f"{SQL}sql: SELECT :id\nargs: {{id: {{max: 5}}}}", "has no `type`", "integer"),
    (f"{SQL}sql: SELECT :id\nargs: {{id: {{type: array}}}}", "has no `each`", "each: {type: integer}"),
    (f"{SQL}sql: SELECT :id\nargs: {{id: {{type: integer, default: true}}}}", "cannot apply", "agree"),
    (f"{SQL}sql: SELECT :id\nargs: {{id: {{choices: {{}}}}}}", "`choices` is empty", "Write it like"),
    (f"{SQL}args: {{by: {{choices: {{a: 'id; DROP TABLE t'}}}}}}\nsql: SELECT 1 ORDER BY :by", "several", "Keep one"),
    (f"{SQL}{TEXT}sql: SELECT 1 ORDER BY :text DESC", "leaves the rows unsorted", "`choices`"),
    (f"{SQL}sql: SELECT 1 WHERE a = ?", "placeholder with `?`", "Write `:name`"),
    (f"{SQL}sql: SELECT 1\nmax_rows: 5", "unknown key", "result: {max_rows"),
    (f"{GET}http: {{method: GET, url: 'https://example.com', headers: {{A: Bearer $TOKEN}}}}", "`$` in it", "${NAME}"),
    (f"{SQL}sql: SELECT $1", "placeholder `$1`", "Write `:name`"),
    (f"{SQL}sql: SELECT 'it's'", "never closes", "quote twice"),
    (f"{SQL}sql: '-- nothing'", "is empty", "one statement"),
    (f"{SQL}sql: SELECT ${{TABLE}}", "only in connection settings", "hide from review"),
    (f"{SQL}sql: SELECT 1\nmax_changed_rows: 1", "changes no rows", "Remove"),
    (f"{SQL}sql: SELECT 1\nneeds: {{delete: [t]}}", "cannot need `delete`", "Remove"),
    (f"{SQL}sql: SELECT 1\nneeds: {{select: [t]}}", "must map each table", "Write it like"),
    (f"{SQL}sql: SELECT 1\nneeds: {{selct: {{t: all}}}}", "unknown key", "`select`"),
    (f"{WRITE}sql: DELETE FROM t", "how many rows it may change", "max_changed_rows: 1"),
    (f"{WRITE}sql: DELETE FROM t\nmax_changed_rows: true", "whole number", "digits"),
    ("effect: read\nsql: SELECT 1\ndatabase: shp", "unknown database", "`shop`"),
    ("effect: read\npython: a:b\ndatabase: shop", "only a tool with `sql`", "remove it"),
    ("effect: read\npython: os:getcwd\nargs: {}\nneeds: {}", "only a tool with `sql`", "remove it"),
    (f"{GET}{TEXT}http: GET https://{{text}}.example.com/", "choose the host", "goes in the path"),
    (f"{GET}{TEXT}http: GET https://example.com{{text}}", "choose the host", "goes in the path"),
    (f"{GET}{TEXT}http: GET ${{API}}{{text}}", "choose the host", "goes in the path"),
    (f"{GET}{TEXT}http: GET https://example.com/?{{text}}", "parameter's name", "after the `=`"),
    (f"{GET}http: GET https://example.com/{{caller.id}}", "is not a slot", "bind: caller.id"),
    (
        f"{GET}args: {{id: {{type: integer, optional: true}}}}\nhttp: GET https://example.com/{{id}}",
        "cannot be optional",
        "default",
    ),
    (
        f"{GET}args: {{id: {{each: {{type: integer}}}}}}\nhttp: GET https://example.com/{{id}}",
        "not a single value",
        "query",
    ),
    (f"{GET}http: GET http://example.com/", "plain http", "insecure: true"),
    (f"{GET}http: GET https://me:pw@example.com/", "user name", "Write it like"),
    (f"{GET}http: GET https://example.com/a b", "holds a space", "Percent-encode"),
    (f"{GET}http: https://example.com/", "needs a method", "Write it like"),
    (f"{GET}http: DELETE https://example.com/", "cannot send `DELETE`", "`effect`"),
    (f"{GET}http: {{method: GET, url: 'https://example.com', json: {{a: 1}}}}", "sends no body", "Remove `json`"),
    (f"{GET}http: {{method: GET, url: 'https://example.com', headers: {{Host: a}}}}", "protocol's own", "Remove"),
    (f"{GET}{TEXT}http: {{method: POST, url: 'https://example.com', json: {{a: {{text}}}}}}", "as a mapping", "quotes"),
    (f"{RUN}command: git status", "must be a list", "[git, status]"),
    (f"{RUN}{TEXT}command: ['{{text}}']", "choose the program", "name out"),
    (f"{RUN}{TEXT}command: [sh, -c, 'echo {{text}}']", "run as code", "after the script"),
    (f"{RUN}{TEXT}command: [env, /usr/bin/python3, -Ic, '{{text}}']", "run as code", "after the script"),
    (f"{RUN}{TEXT}stdin: '{{text}}'\ncommand: [bash]", "run as code", "script"),
    (f"{RUN}{TEXT}command: [git, log, '--{{text}}']", "part of a flag's name", "`choices`"),
    (f"{RUN}{TEXT}command: [tar, '-v{{text}}']", "part of a flag's name", "two items"),
    *(
        (f"{RUN}{TEXT}command: [{words}]", "run as code", "after the script")
        for words in (
            "bash, -cx, 'a {text}'",
            "sh, -c, --, '{text}'",
            "bash, -euo, pipefail, -c, '{text}'",
            "node, '--eval={text}'",
        )
    ),
    *(
        (f"{RUN}{TEXT}stdin: '{{text}}'\ncommand: [{it}]", "run as code", "script")
        for it in ("bash, -s, a", "bash, -e", "python3, '-'")
    ),
    (f"{RUN}{MAYBE}command: [[nice, '{{text}}'], ls]", "choose the program", "name out"),
    (f"{RUN}{MAYBE}command: [git, log, --since, '{{text}}']", "follows `--since`", '[--since, "{text}"]'),
    (f"{RUN}{MAYBE_AND_BOUND}command: [find, [-user, '{{user}}', -name, '{{text}}']]", "left out too", "of its own"),
    (f"{GET}{MAYBE_AND_BOUND}http: GET https://example.com/?q=owner:{{user}}+{{text}}", "left out too", "`default`"),
    (
        f"{GET}{MAYBE}http: {{method: POST, url: 'https://example.com', json: ['in:ours {{text}}']}}",
        "left out too",
        "whole",
    ),
    (f"{RUN}command: [awk, '{{print}}']", "is not an argument", "{{print}}"),
    (f"{RUN}command: [cat, '{{path}}']\nargs: {{path: {{type: string}}}}", "looks like a path", "under"),
    ("effect: read\nfiles: read", "which folder", "under: [./docs]"),
    ("effect: read\nargs: {path: {under: [.]}}\nfiles: write", "does not have the effect", "effect: write"),
    ("effect: read\nargs: {path: {under: [.]}}\nfiles: serch", "unknown operation", "`search`"),
    ("effect: read\nfiles: list\nargs: {path: {under: [.]}}\nresult: {fields: [nmae]}", "no field `nmae`", ""),
    ("effect: read\nfiles: read\nargs: {path: {under: [.], choices: {a: b}}}", "`choices` is for", "one_of"),
]


@pytest.mark.parametrize(("keys", "message", "hint"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_a_fault_has_its_line_and_a_hint(project, keys, message, hint):
    lines = "\n".join(f"    {line}" for line in keys.strip().split("\n"))
    check_only_fault(project, f"{START}{lines}  {MARK}\n", message, hint)


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ("tools: {run: {effect: read, command: [ls]}}", "has no `sandbox`", "sandbox: none"),
        ("tools: {run: {effect: read, sql: SELECT 1}}", "has no `database`", "`databases`"),
        ("tools: {run: {effect: read, files: read, python: 'a:b'}}", "has both", "Keep the one"),
        ("databases: {shop: {url: 'mysql://me:hunter2@host/db'}}", "names no database", "postgresql://"),
        ("databases: {shop: 'postgresql://me:hunter2@host/db'}", "must be a mapping", "url:"),
        ("databases: {shop: {url: '${DB}', pool: {max: 0}}}", "above zero", "Leave it out"),
        ("expires: 31.12.2027", "must be a day", "2027-12-31"),
        (
            "{tools: {load: {files: read, effect: read, args: {path: {under: [.]}}}}, version: 1,"
            " records: {note: {load: {tool: load, arg: path}, belongs: {owner: caller.id}}}}",
            "is a `files` tool",
            "no `under`",
        ),
    ],
)
def test_so_has_one_outside_the_tools_own_keys(project, text, message, hint):
    check_only_fault(project, f"{'version: 1\n' * (text[0] != '{')}{text}  {MARK}\n", message, hint)
    assert "hunter2" not in str(faults_of(project))


def test_a_sql_argument_is_only_a_value_whatever_its_name(project):
    args = {name: {"type": "string"} for name in ("code", "file_name", "url")}
    tool = {"database": "shop", "sql": "SELECT :code, :file_name, :url", "effect": "read", "args": args}
    project.write_policy({"databases": {"shop": {"url": "${NOT_SET_HERE}"}}, "tools": {"run": tool}})
    assert project.run("check").returncode == 0


def test_an_edit_to_the_sql_outdates_an_approval(project):
    def guard(sql):
        tools = {"run": {"database": "shop", "sql": sql, "effect": "read", "ask": True}}
        databases = {"shop": {"url": "sqlite:///shop.db"}}
        return project.guard({"databases": databases, "tools": tools, "roles": {"user": {"tools": ["run"]}}})

    project.write("shop.db", "")
    first = guard("SELECT 1")
    first.approvals.approve(first.session(USER).call("run").approval_id, by=USER)
    assert guard("SELECT 2").session(USER).call("run").status == "pending"


@given(
    st.lists(st.sampled_from([*"'\"`$;:()[]\\ \nEa-/*", ":a", "IN", "NOT", "IS NULL", "ORDER BY", "--", "$$"])).map(
        "".join
    )
)
def test_any_text_is_a_statement_that_keeps_its_words_or_else_a_fault(sql):
    try:
        statement = statement_in(sql, ())
    except BadSql:
        return
    assert statement.spelled(lambda slot: f":{slot.name}") in sql


@pytest.mark.parametrize("style", [">", ""])
def test_a_comment_cannot_swallow_the_lines_that_yaml_joins_to_it(project, style):
    text = f"{START}    effect: read\n    database: shop\n    sql: {style}\n      SELECT 1 -- one\n      WHERE false\n"
    assert "hides what follows" in faults_of(project, text)[0].message
    project.guard(text.replace(f"sql: {style}", "sql: |"))
