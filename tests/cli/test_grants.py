"""`leastwise grants`"""

from datetime import datetime, timedelta

import pytest

TERMS = ("--as", "c1", "--role", "support", "--ttl", "30m", "--reason", "ticket 812")
ADD = ("grants", "add", "refund", *TERMS)


def refund(desk, amount, **who):
    return desk.call("refund", {"amount": amount}, role="support", **who).code


def test_a_grant_gives_one_caller_the_tool_until_it_is_revoked(each_store, desk):
    assert refund(desk, 1) == "unknown_tool"
    grant = desk.json(*ADD, "--by", "dana")
    assert (refund(desk, 2), refund(desk, 3, caller="c2")) == (None, "unknown_tool")
    assert desk.json("grants", "list") == [grant]
    assert datetime.fromisoformat(grant["ends_at"]) - datetime.fromisoformat(grant["since"]) == timedelta(minutes=30)

    assert f"Revoked {grant['id']}" in desk.said("grants", "revoke", grant["id"], "--by", "eli")
    assert (refund(desk, 4), desk.refund.calls) == ("unknown_tool", [{"amount": 2}])
    assert [row["by"] for event in ("granted", "revoked") for row in desk.recorded(event)] == ["dana", "eli"]

    again = desk.project.run("grants", "revoke", grant["id"])
    assert (again.returncode, again.stdout) == (1, "")
    assert f"No grant `{grant['id']}` is in force" in again.stderr


def test_uses_and_tighter_arguments_hold_and_are_listed(desk):
    done = desk.project.run(*ADD, "--uses", "2", "--args", '{"amount": {"max": 5}}', env={"LOGNAME": "dana"})
    assert "--args was not checked" in done.stderr
    assert [refund(desk, amount) for amount in (6, 5)] == ["out_of_bounds", None]

    listed = desk.said("grants", "list")
    for part in ("refund to c1 (role support)", "1 use left", '{"amount": {"max": 5}}', "by dana: ticket 812"):
        assert part in listed
    assert [refund(desk, amount) for amount in (4, 3)] == [None, "unknown_tool"]
    assert desk.refund.calls == [{"amount": 5}, {"amount": 4}]


def test_a_sets_grant_names_its_tools_and_the_tenant(desk):
    said = desk.said("grants", "add", "lookups", *TERMS, "--attr", "tenant=acme")
    assert "lookups (count, find) to c1 (role support; tenant acme)" in said
    assert [desk.call("find", role="support", tenant=it).code for it in ("acme", None)] == [None, "unknown_tool"]
    assert desk.find.calls == [{}]


def test_naming_an_agent_does_not_pass_for_narrowing_the_grant(desk):
    assert "--agent does not narrow it" in desk.project.run(*ADD, "--agent", "helpdesk").stderr
    assert refund(desk, 1, agent="nightly") is None


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        (("grants", "add", "remote", *TERMS), 1, "not grantable"),
        (("grants", "add", "refnud", *TERMS), 1, "Did you mean `refund`?"),
        ((*ADD, "--args", '{"amount": {"mxa": 5}}'), 1, "Did you mean `max`?"),
        ((*ADD, "--args", "[{}]"), 1, "bounds nothing"),
        ((*ADD, "--ttl", "30"), 2, "like `30s`"),
        ((*ADD, "--uses", "0"), 2, "above zero"),
        ((*ADD, "--reason", " "), 2, "one line of text"),
        ((*ADD, "--args", "{amount"), 2, "as JSON"),
        ((*ADD, "--args", "null"), 2, "as JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_grant_that_cannot_be_made_says_why_and_gives_nothing(desk, words, status, reason):
    done = desk.project.run(*words)
    assert (done.returncode, done.stdout) == (status, "")
    assert reason in done.stderr
    assert (desk.guard.grants.active(), refund(desk, 1), desk.refund.calls) == ([], "unknown_tool", [])


def test_a_faulty_policy_grants_nothing(desk):
    desk.project.write_policy(desk.project.policy.read_text() + "colour: red\n")
    assert desk.project.run(*ADD).returncode == 2
    assert (refund(desk, 1), desk.refund.calls) == ("unknown_tool", [])


def test_the_arguments_of_a_hosts_tool_are_checked_against_the_lock(project):
    def refund(amount: float):
        """Pay."""

    roles = {"support": {"tools": [], "grantable": ["refund"]}}
    guard = project.guard({"tools": {"refund": {"effect": "write"}}, "roles": roles}, tools=[refund])
    guard.lock()
    done = project.run(*ADD, "--args", '{"amont": {"max": 5}}')
    assert (done.returncode, guard.grants.active()) == (1, [])
    assert "Did you mean `amount`?" in done.stderr


def test_the_arguments_of_a_python_tool_are_checked_without_a_lock(shop):
    done = shop.run("grants", "add", "refund_order", *TERMS, "--args", '{"amont": {"max": 5}}')
    assert (done.returncode, shop.state.exists()) == (1, False)
    assert "Did you mean `amount`?" in done.stderr


def test_a_callers_id_stays_text(desk):
    said = desk.said(*ADD, "--as", "c1\x1b[2J\ngr-0 gives")
    assert r"c1\x1b[2J\ngr-0 gives" in said


def test_an_unknown_role_is_called_unknown(desk):
    done = desk.project.run(*(word.replace("support", "suport") for word in ADD))
    assert (done.returncode, desk.guard.grants.active()) == (1, [])
    assert done.stderr.rstrip().endswith("The policy has no role `suport`. Did you mean `support`?")
    done = desk.project.run(*ADD, "--role", "manger")
    assert (done.returncode, "Did you mean `manager`?" in done.stderr) == (0, True)
