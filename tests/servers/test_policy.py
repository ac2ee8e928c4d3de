"""What a policy may say of a server."""

import pytest

from tests.policy.faults import check_only_fault

REST = "tools: {find: {server: s, effect: read}}\nroles: {reader: {tools: [find]}, guest: {tools: []}}\n"
URL, COMMAND = "url: 'https://a.example/mcp'", "command: [a], sandbox: none"


def policy(keys):
    return f"version: 1\n{REST}servers: {{s: {{{keys}}}}} # <-"


@pytest.mark.parametrize(
    ("keys", "message", "hint"),
    [
        ("url: 'http://10.0.0.5/mcp'", "plain http beyond loopback", "insecure: true"),
        ("url: 'http://localhost.example/mcp'", "plain http beyond loopback", "insecure: true"),
        ("url: a.example", "not an https URL", "https://example.com/mcp"),
        ("url: 'https://me:pw@a.example'", "belongs in `headers`", "https://"),
        (f"{URL}, insecure: true", "`insecure` changes nothing", "certificate"),
        (f"{URL}, sandbox: none", "only a server with a `command` has `sandbox`", "Remove it"),
        (f"{URL}, command: [a]", "not both", "Keep one"),
        (f"{URL}, env: {{A: b}}", "only a server with a `command` has `env`", "`headers`"),
        (f"{COMMAND}, headers: {{}}", "only a server with a `url` has `headers`", "`env`"),
        (f"{COMMAND}, auth: oauth", "only a server with a `url` has `auth`", "`env`"),
        (f"{URL}, headers: {{X-Key: a, x-key: b}}", "given twice", "case does not count"),
        (f"{URL}, headers: {{Mcp-Name: a}}", "the protocol's own", "Remove it"),
        (f"{URL}, headers: {{'X Key': a}}", "cannot name a header", "Name: value"),
        (f'{URL}, headers: {{X-Key: "a\\nb"}}', "cannot be sent", "one line"),
        (f"{URL}, roles: {{raeder: {{headers: {{A: b}}}}}}", "unknown role `raeder`", "Did you mean `reader`?"),
        (f"{URL}, roles: {{guest: {{headers: {{A: b}}}}}}", "never reaches it", "remove these credentials"),
        (f"{URL}, roles: {{reader: {{}}}}", "are empty", "Add `headers`"),
        (f"{URL}, roles: {{reader: {{header: {{A: b}}}}}}", "unknown key `header`", "Did you mean `headers`?"),
        (f"{COMMAND}, roles: {{reader: {{headers: {{A: b}}}}}}", "only a server with a `url`", "`env`"),
        (f"{URL}, auth: basic", "must be `oauth`", "`headers`"),
        (f"{URL}, scopes: [read]", "is for a login", "auth: oauth"),
        (f"{URL}, auth: oauth, scopes: []", "one or more", "leave it out"),
        (f"{URL}, auth: oauth, client_id: a", "both `client_id` and `issuer`", "authorization server"),
        (f"{URL}, auth: oauth, headers: {{Authorization: a}}", "would replace", "Keep one"),
        (f"{URL}, pool: {{max: 0}}", "above zero", "32"),
        (f"{URL}, pool: {{idle: 10}}", "a duration", ""),
        (f"{URL}, pool: {{size: 3}}", "unknown key `size`", "max"),
        (f"{URL}, shared: true, pool: {{max: 3}}", "changes nothing for a shared server", "Remove it"),
        (f"{URL}, shared: yes", "true or false", "`true`"),
    ],
)
def test_a_setting_that_is_wrong_or_dead_does_not_load(project, keys, message, hint):
    check_only_fault(project, policy(keys), message, hint)


@pytest.mark.parametrize(
    "keys",
    [
        "url: 'http://10.0.0.5/mcp', insecure: true",
        "url: 'http://[::1]:8000/mcp'",
        "url: '${UNSET_URL}', headers: {Authorization: 'Bearer ${UNSET_TOKEN}'}",
        f"{COMMAND}, shared: true, pool: {{idle: 1h}}, roles: {{reader: {{env: {{A: b}}}}}}",
        f"{URL}, headers: {{Authorization: a}}, roles: {{reader: {{auth: oauth, scopes: [read]}}}}",
    ],
)
def test_sound_settings_load_with_nothing_reached(project, keys):
    project.guard(policy(keys))
