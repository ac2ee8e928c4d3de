"""What is wrong with `identity` is found when the policy loads."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.identity.door import AGENTS, ROLES
from tests.policy.faults import MARK, check_only_fault

PAGE = (Path(__file__).parents[2] / "docs" / "identity.md").read_text(encoding="utf-8")
SOUND = {"issuer": "https://login.example.com/", "audience": "tools", "claims": "{roles: roles}"}
START = "version: 1\nroles: {support: {tools: []}}\n"


def policy_with(line):
    others = "".join(f"  {key}: {value}\n" for key, value in SOUND.items() if not line.startswith(key))
    return f"{START}identity:\n{others}  {line} {MARK}\n"


@pytest.mark.parametrize(
    ("line", "message", "hint"),
    [
        ("jwk: https://example.com/keys", "unknown key `jwk`", "`jwks`"),
        ("issuer: http://login.example.com", "not a plain https URL", "loopback"),
        ("issuer: https://example.com/.well-known/openid-configuration", "`/.well-known/`", "`iss`"),
        ("issuer: ${ISSUER}", "`${ISSUER}`", "hide from review"),
        ("jwks: https://user@example.com/keys", "not a plain https URL", "no user name"),
        ("audience: ''", "blank", "Give it a value"),
        ("algorithms: [RS256, none]", "`none`", "public key"),
        ("algorithms: [HS256]", "`HS256`", "public key"),
        ("algorithms: [rs256]", "unknown algorithm", "`RS256`"),
        ("algorithms: []", "empty", "remove it"),
        ("scopes: [openid profile]", "not a scope", "List each"),
        ("claims: {id: sub}", "no `roles`", "Add `roles`"),
        ("claims: {roles: roles, tennant: tid}", "unknown key `tennant`", "`tenant`"),
        ("claims: {roles: [groups, roles]}", "one claim", "from:"),
        ("claims: {roles: a..b}", "not a dotted name", "single dots"),
        ("claims: {roles: {from: []}}", "must be text", "quotes"),
        ("claims: {roles: {map: {g: support}}}", "no `from`", "Add `from`"),
        ("claims: {roles: {from: groups, map: {g: suport}}}", "unknown role", "`support`"),
        ("claims: {roles: {from: groups, map: {g: []}}}", "no role", "remove it"),
        ("claims: {roles: {from: groups, map: {}}}", "`map` is empty", "remove it"),
        ("claims: {roles: {from: groups, map: {'${GROUP}': support}}}", "`${GROUP}`", "hide from review"),
        ("claims: {roles: roles, agent: {from: azp, map: {c: helpdesk}}}", "unknown agent", "`agents`"),
        ("claims: {roles: roles, tenant: {from: tid, map: {a: b}}}", "unknown key `map`", "from"),
        ("claims: {roles: roles, attrs: {tenant: tid}}", "not an attribute", "under `claims`"),
        ("claims: {roles: roles, attrs: {a.b: c}}", "cannot name an attribute", "one word"),
    ],
)
def test_a_fault_has_its_line_and_a_hint(project, line, message, hint):
    check_only_fault(project, policy_with(line), message, hint)


def test_a_policy_with_agents_must_say_which_claim_names_one(project):
    policy = policy_with("claims: {roles: roles}") + "agents: {helpdesk: {tools: []}}"
    check_only_fault(project, policy, "no `agent`", "Add `agent`")


def test_an_empty_section_is_a_fault(project):
    check_only_fault(project, f"{START}identity: {MARK}", "must be a mapping", "key: value")


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text[:20])
def test_each_example_in_the_manual_loads(project, example):
    sections = ROLES | (AGENTS if "agent:" in example else {}) | yaml.safe_load(example)
    assert project.guard(sections).policy.identity.issuer in example


def test_loading_it_imports_nothing_slow(project):
    project.write_policy(policy_with("scopes: [openid]"))
    script = "import sys, leastwise.cli; leastwise.Guard().close(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, text=True).split()
    assert [name for name in loaded if name.startswith(("jwt", "httpx", "cryptography", "mcp", "pydantic"))] == []
