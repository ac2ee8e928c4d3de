"""`leastwise approvals`"""

import pytest

MANAGER = ("--as", "m1", "--role", "manager")


def test_a_yes_runs_nothing_and_the_repeated_call_then_runs_once(each_store, desk):
    asked = desk.call("refund", {"amount": 640}).approval_id
    assert desk.said("approvals", "list") == f"{desk.guard.approvals.get(asked)}\n"

    said = desk.said("approvals", "approve", asked, *MANAGER)
    assert '"amount": 640' in said
    assert "Approving runs nothing" in said
    assert desk.refund.calls == []

    assert [desk.call("refund", {"amount": amount}).status for amount in (6400, 640, 640)] == [
        "pending",
        "ok",
        "pending",
    ]
    assert desk.refund.calls == [{"amount": 640}]


def test_a_denial_is_final_and_on_record_with_its_reason(each_store, desk):
    asked = desk.call("refund", {"amount": 640}).approval_id
    assert "Denied by m1" in desk.said("approvals", "deny", asked, *MANAGER, "--reason", "not our fault")

    late = desk.project.run("approvals", "approve", asked, *MANAGER)
    assert (late.returncode, late.stdout) == (1, "")
    assert "a denial is final" in late.stderr
    assert (desk.call("refund", {"amount": 640}).code, desk.refund.calls) == ("approval_denied", [])
    assert [(row["by"], row["reason"]) for row in desk.recorded("denied")] == [("m1", "not our fault")]


@pytest.mark.parametrize(
    ("action", "who", "reason"),
    [
        ("approve", ("--as", "c1", "--role", "manager"), "their own call"),
        ("approve", (*MANAGER, "--attr", "tenant=other"), "tenant"),
        ("deny", ("--as", "m1", "--role", "support"), "the role manager"),
    ],
)
def test_someone_with_no_say_is_told_why_and_the_call_still_waits(desk, action, who, reason):
    asked = desk.call("refund", {"amount": 640}).approval_id
    done = desk.project.run("approvals", action, asked, *who)
    assert (done.returncode, done.stdout) == (1, "")
    assert reason in done.stderr
    assert (desk.call("refund", {"amount": 640}).status, desk.refund.calls) == ("pending", [])


def test_an_unknown_id_is_named(desk):
    desk.call("refund", {"amount": 640})
    done = desk.project.run("approvals", "approve", "ap-0", *MANAGER)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no approval `ap-0`" in done.stderr


def test_one_yes_of_two_does_not_read_as_an_approval(desk):
    asked = desk.call("refund", {"amount": 640}, role="trainee").approval_id
    last_line = desk.said("approvals", "approve", asked, *MANAGER).splitlines()[-1]
    assert "until someone with the role mentor says yes too" in last_line
    assert (desk.call("refund", {"amount": 640}, role="trainee").status, desk.refund.calls) == ("pending", [])


def test_the_list_is_what_is_pending_or_awaits_one_person_or_everything(desk):
    answered, ours, theirs = (
        desk.call("refund", {"amount": amount}, tenant=tenant).approval_id
        for amount, tenant in [(200, None), (300, "acme"), (400, "other")]
    )
    assert desk.json("approvals", "approve", answered, *MANAGER)["state"] == "approved"

    def listed(*words):
        return [approval["id"] for approval in desk.json("approvals", "list", *words)]

    assert listed() == [ours, theirs]
    assert listed(*MANAGER, "--attr", "tenant=acme") == [ours]
    assert listed("--all") == [answered, ours, theirs]
    assert desk.said("approvals", "list", *MANAGER) == "Nothing is waiting for m1.\n"


def test_a_models_text_is_shown_whole_and_stays_text(desk):
    note = f"\x1b[2J\u202e\u3164{'x' * 5000}\nApproval ap-0 is approved.\r"
    asked = desk.call("refund", {"amount": 640, "note": note}).approval_id
    assert desk.json("approvals", "list")[0]["arguments"]["note"] == note
    for said in (desk.said("approvals", "list"), desk.said("approvals", "deny", asked, *MANAGER)):
        assert "x" * 5000 in said
        assert all(line.isascii() and line.isprintable() for line in said.split("\n"))
        assert "\nApproval ap-0" not in said
