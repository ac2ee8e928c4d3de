"""`leastwise suspend` and `leastwise resume`"""

import pytest


def test_a_suspension_stops_the_next_call_of_a_running_host_until_it_is_lifted(each_store, desk):
    assert desk.call("find").code is None
    assert "Suspended the caller c1" in desk.said("suspend", "--caller", "c1", "--reason", "lost", "--by", "dana")
    assert (desk.call("find").code, len(desk.find.calls)) == ("suspended", 1)
    [listed] = desk.json("suspend", "--list")
    assert [listed[key] for key in ("kind", "name", "reason", "by")] == ["caller", "c1", "lost", "dana"]

    assert "Nothing is suspended now." in desk.said("resume", "--caller", "c1", "--by", "eli")
    assert desk.call("find").code is None
    assert [row["by"] for event in ("suspended", "resumed") for row in desk.recorded(event)] == ["dana", "eli"]


@pytest.mark.parametrize(
    ("target", "still_run"),
    [
        (("--caller", "c1"), ["c2"]),
        (("--agent", "helpdesk"), ["nightly"]),
        (("--tool", "find"), ["count", "refund"]),
        (("--tool", "lookups"), ["refund"]),
        (("--all",), []),
    ],
)
def test_each_flag_stops_what_it_names_and_no_more(desk, target, still_run):
    desk.said("suspend", *target)
    assert (desk.call("find").code, desk.find.calls) == ("suspended", [])
    others = {
        "c2": desk.call("find", caller="c2"),
        "nightly": desk.call("find", agent="nightly"),
        "count": desk.call("count"),
        "refund": desk.call("refund", {"amount": 1}),
    }
    assert [name for name, result in others.items() if result.code != "suspended"] == still_run


def test_resuming_everything_says_what_is_still_suspended(desk):
    desk.guard.suspend(everything=True)
    desk.guard.suspend(caller="c1", reason="lost laptop")
    lifted, heading, left = desk.said("resume", "--all").splitlines()
    assert (lifted, heading) == ("Lifted the suspension of everything.", "Still suspended:")
    assert "the caller c1" in left
    assert "lost laptop" in left
    assert (desk.call("find").code, desk.find.calls) == ("suspended", [])


def test_resuming_what_is_not_suspended_fails_and_says_what_is(desk):
    desk.guard.suspend(caller="c1")
    done = desk.project.run("resume", "--caller", "c2")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Suspended now: the caller c1" in done.stderr


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ((), "one of the arguments"),
        (("--all", "--caller", "c1"), "not allowed with"),
        (("--caller", "c1", "--caller", "c2"), "give --caller once"),
        (("--caller", ""), "one line of text"),
        (("--tool", "fnid"), "Did you mean `find`?"),
        (("--agent", "helpdsek"), "Did you mean `helpdesk`?"),
    ],
)
def test_a_mistake_does_not_pass_for_a_suspension(desk, words, advice):
    done = desk.project.run("suspend", *words)
    assert (done.returncode, done.stdout, desk.guard.suspensions()) == (2, "", [])
    assert advice in done.stderr


@pytest.mark.parametrize("policy", ["tools: [", "version: 1\ncolour: red", None])
def test_it_works_while_the_policy_is_broken_or_gone(desk, policy):
    desk.call("count")
    desk.project.write_policy(policy) if policy else desk.project.policy.unlink()
    done = desk.project.run("suspend", "--tool", "find")
    assert done.returncode == 0
    assert "the name was not checked" in done.stderr
    assert (desk.call("find").code, desk.find.calls) == ("suspended", [])


def test_an_agent_is_said_to_be_unchecked_when_the_policy_lists_none(shop):
    assert "the name was not checked" in shop.run("suspend", "--agent", "helpdesk").stderr


def test_a_sets_name_that_went_unchecked_can_be_lifted_once_the_policy_is_mended(desk):
    sound = desk.project.policy.read_text()
    desk.project.write_policy("tools: [")
    assert "name each one" in desk.project.run("suspend", "--tool", "lookups").stderr
    desk.project.write_policy(sound)
    resumed = desk.json("resume", "--tool", "lookups")
    assert resumed == {"resumed": [{"kind": "tool", "name": "lookups"}], "suspensions": []}


def test_suspending_again_says_that_the_first_reason_stands(desk):
    desk.guard.suspend(tool="find", reason="first")
    said = desk.said("suspend", "--tool", "find", "--reason", "other")
    assert said.startswith("Already suspended: the tool find.")
    assert ("first" in said.splitlines()[-1], "other" in said) == (True, False)
    done = desk.json("suspend", "--tool", "lookups")
    assert [[it["name"] for it in done[key]] for key in ("suspended", "already")] == [["count"], ["find"]]
