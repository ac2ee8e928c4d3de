"""A newcomer's slip gets words that say what to do."""

import pytest

from leastwise import Guard, PolicyError
from tests.library.setups import OWN_ORDERS, policy_for
from tests.rules.trial import TEXT, Trial
from tests.support import mocks

WHO = ("--as", "c1", "--role", "user")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (("--policy", "x", "check"), "options go after the command"),
        (("check", "x.yaml"), "write `--policy x.yaml`"),
        (("check",), "Did you mean `leastwise.yml`?"),
        (("check", "--policy", "leastwise.yml"), "There is no wildcard"),
        (("approvals", "approve", "ap-1", *WHO, "--reason", "ok"), "usage: leastwise approvals approve "),
        (("check", "--colour"), "usage: leastwise check "),
        (("--colour",), "usage: leastwise [-h]"),
        (("audit", "list", "--outcome", "refused"), "Did you mean `denied`?"),
        (("audit", "list", "--since", "1d12h"), "one unit: `36h`"),
        (("grants", "add", "pay", *WHO, "--reason", "r", "--ttl", "1h30m"), "one unit: `90m`"),
    ],
)
def test_a_slip_on_the_command_line_gets_a_hint(project, words, hint):
    project.write("leastwise.yml", 'version: 1\nroles: {user: {tools: "*"}}')
    done = project.run(*words)
    assert (done.returncode, hint in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(("grantable", "warns"), [(["read"], False), ([], True)])
def test_a_role_is_said_to_hold_nothing_only_if_nothing_can_be_granted_either(project, grantable, warns):
    project.write("mine.py", "def read(): ...")
    roles = {"user": {"tools": [], "grantable": grantable}}
    project.write_policy({"tools": {"read": {"python": "mine:read", "effect": "read"}}, "roles": roles})
    done = project.run("tools", *WHO)
    assert (done.returncode, "holds no tools" in done.stderr) == (0, warns)


def test_a_hint_keeps_the_quotes_that_yaml_needs(project):
    with pytest.raises(PolicyError, match=r'\["\*\.key"\]'):
        Trial(project, {"path": TEXT}, {"path": {"under": ["."], "except": "*.key"}})


def test_a_list_is_described_with_one_full_stop(project):
    project.write("mine.py", "def read(paths: list[str]): ...")
    rule = {"each": {"under": ["docs"]}, "description": "Files."}
    project.write_policy(policy_for("read", {"python": "mine:read", "args": {"paths": rule}}))
    assert "). Files." in (shown := project.run("tools", *WHO).stdout)
    assert ".)" not in shown


def test_lock_warns_of_a_read_tool_that_its_server_says_is_not(project):
    hints = {"wipe": {"readOnlyHint": False}, "look": {"readOnlyHint": True}, "mute": {}}
    server = mocks.MockServer(project, "mock", [mocks.listing(name, annotations=it) for name, it in hints.items()])
    project.write_policy(mocks.policy_for(server, {name: {"effect": "read"} for name in hints}))
    done = project.run("lock")
    assert (done.returncode, [name for name in hints if f"`{name}`" in done.stderr]) == (0, ["wipe"])


def test_a_function_in_place_of_a_list_of_tools_is_pointed_out(project):
    with pytest.raises(TypeError, match=r"write tools=\[len\]"):
        Guard(project.write_policy({}), tools=len)


def test_a_dict_in_place_of_a_loader_is_pointed_out(project):
    with pytest.raises(PolicyError, match=r"(?s)a dict is not a function.*rows\.get"):
        project.guard({"records": OWN_ORDERS}, records={"order": {}})


def test_a_single_file_is_called_a_file_and_the_model_learns_where_paths_start(project):
    project.write("notes.md", "")
    trial = Trial(project, {"path": TEXT}, {"path": {"under": ["notes.md"]}})
    assert trial.refuses(path="other.md") == "`path` must be the file notes.md."
    assert trial.schema["properties"]["path"]["description"].endswith(f"Relative paths start from {project.folder}.")


@pytest.mark.parametrize(
    ("record", "tenant", "cause"),
    [
        ({"org": "a"}, "a", "it has no field `tenant`"),
        ({"tenant": "a"}, None, "the caller has no `tenant`"),
        ({"tenant": "a"}, "b", "its tenant is not the caller's tenant"),
    ],
)
def test_the_operator_learns_which_side_of_an_owner_check_is_missing(project, record, tenant, cause):
    records, loaders = {"order": {"belongs": {"tenant": "caller.tenant"}}}, {"order": lambda _: record}
    args = {"id": {"record": "order"}}
    trial = Trial(project, {"id": TEXT}, args, records=records, loaders=loaders, caller={"tenant": tenant})
    assert "tenant" not in trial.refuses("not_yours", id="1")
    assert cause in trial.session.decide("act", {"id": "1"}).cause
