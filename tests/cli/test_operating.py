"""An operator's command never seems to have worked on a store that the agents do not use."""

import pytest

WHO = ("--as", "c1", "--role", "support")
LISTS = [("approvals", "list"), ("grants", "list"), ("suspend", "--list")]
CHANGES = [("approvals", "approve", "ap-0", *WHO), ("approvals", "deny", "ap-0", *WHO), ("grants", "revoke", "gr-0")]
CHANGES += [("resume", "--all")]
ADDITIONS = [("suspend", "--all"), ("grants", "add", "refund_order", *WHO, "--ttl", "1h", "--reason", "ticket 812")]


def was_created(project):
    return project.state.exists() or project.run("audit", "head").returncode == 0


def named(words):
    return " ".join(words[:2])


@pytest.mark.parametrize("words", LISTS + CHANGES + ADDITIONS, ids=named)
def test_in_the_wrong_folder_it_says_so_and_creates_nothing(project, words):
    done = project.run(*words)
    assert (done.returncode, done.stdout, list(project.folder.iterdir())) == (2, "", [])
    assert "no policy at leastwise.yaml and no state store" in done.stderr


def test_with_no_policy_an_empty_database_is_not_taken_for_the_store(each_store, project):
    project.write(".leastwise/state.db", "")
    done = project.run("suspend", "--all")
    assert (done.returncode, done.stdout) == (1, "")
    assert "holds no" in done.stderr


@pytest.mark.parametrize("words", LISTS, ids=named)
def test_before_the_first_call_a_list_is_empty_and_creates_nothing(each_store, shop, words):
    done = shop.run(*words, "--json")
    assert (done.returncode, done.stdout, was_created(shop)) == (0, "[]\n", False)
    assert "no state store" in done.stderr


@pytest.mark.parametrize("words", CHANGES, ids=named)
def test_with_no_store_there_is_nothing_to_change(each_store, shop, words):
    done = shop.run(*words)
    assert (done.returncode, done.stdout, was_created(shop)) == (1, "", False)
    assert "nothing was changed" in done.stderr


@pytest.mark.parametrize("words", ADDITIONS, ids=named)
def test_a_command_that_makes_the_store_says_so(each_store, shop, words):
    first, second = shop.run(*words), shop.run(*words)
    assert (first.returncode, second.returncode, second.stderr) == (0, 0, "")
    assert f"made a new state store at {'postgresql://' if shop.state_url else shop.state}" in first.stderr


def test_the_store_alone_is_enough_from_any_folder(desk, tmp_path):
    desk.call("count")
    assert desk.project.run("suspend", "--all", "--state", desk.project.state, cwd=tmp_path).returncode == 0
    assert (desk.call("find").code, desk.find.calls) == ("suspended", [])
