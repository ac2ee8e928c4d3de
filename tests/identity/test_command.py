"""`leastwise tokens`"""

import json
import re

import pytest

from tests.identity.door import AGENTS

pytestmark = pytest.mark.anyio

CREATE = ("tokens", "create", "--as", "c1", "--role", "support")


async def test_a_token_is_printed_once_and_its_life_is_on_record(each_store, door):
    run = door.project.run
    made = run(*CREATE, "--attr", "tenant=acme", "--note", "nightly job", "--by", "ops")
    assert re.fullmatch(r"lw_[0-9a-f]{64}\n", made.stdout)
    token, [token_id] = made.stdout.strip(), re.findall(r"tk-\w+", made.stderr)
    assert (await door.admits(token)).caller.tenant == "acme"

    listed = run("tokens", "list").stdout
    assert f"{token_id} stands for c1 (role support; tenant acme)" in listed
    assert "made by ops: nightly job" in listed

    assert token_id in run("tokens", "revoke", "--caller", "c1", "--by", "security").stdout
    await door.refuses(token, "revoked")
    record = run("audit", "list").stdout
    assert re.search(rf"c1 +- +issued +{token_id} as support by ops until .*\n +nightly job", record)
    assert re.search(rf"c1 +- +revoked +{token_id} by security", record)
    assert token[3:] not in made.stderr + listed + record


async def test_json_holds_the_token_only_when_it_is_made(door):
    door.load(**AGENTS)
    made = json.loads(door.project.run(*CREATE, "--agent", "helpdesk", "--ttl", "1h", "--json").stdout)
    assert (await door.admits(made.pop("token"))).agent == "helpdesk"
    assert json.loads(door.project.run("tokens", "list", "--json").stdout) == [made]
    assert json.loads(door.project.run("tokens", "revoke", made["id"], "--json").stdout) == [made]
    [issued] = json.loads(door.project.run("audit", "list", "--outcome", "issued", "--json").stdout)
    assert (issued["token"], issued["agent"]) == (made["id"], "helpdesk")


@pytest.mark.parametrize(
    ("sections", "words", "status", "advice"),
    [
        ({}, (*CREATE, "--role", "biling"), 2, "Did you mean `billing`?"),
        ({}, (*CREATE, "--agent", "helpdesk"), 2, "Declare it under `agents`"),
        (AGENTS, (*CREATE, "--agent", "helpdsk"), 2, "Did you mean `helpdesk`?"),
        (AGENTS, CREATE, 2, "(--agent). Choose from: helpdesk, reports."),
        ({}, (*CREATE, "--ttl", "never"), 2, "not a duration"),
        ({}, ("tokens", "revoke"), 2, "--caller"),
        ({}, ("tokens", "revoke", "tk-0"), 1, "no state store"),
    ],
    ids=["role", "no agents", "agent", "agent needed", "ttl", "nothing named", "no store"],
)
async def test_a_mistake_is_explained_and_nothing_is_stored(door, sections, words, status, advice):
    door.load(**sections)
    done = door.project.run(*words)
    assert (done.returncode, done.stdout, door.project.state.exists()) == (status, "", False)
    assert advice in done.stderr


async def test_a_callers_name_cannot_steer_the_terminal(door):
    made = door.project.run("tokens", "create", "--as", "c1\x1b[2J", "--role", "support", "--attr", "a=\x9b2J")
    shown = made.stderr + door.project.run("tokens", "list").stdout
    assert shown.count("c1\\x1b[2J") == 2
    assert shown.replace("\n", "").isprintable()
