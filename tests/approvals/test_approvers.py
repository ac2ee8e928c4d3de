"""Who may approve and deny."""

import pytest

from leastwise import ApprovalError, Caller
from tests.support.desk import BY_MANAGER, CLERK, MANAGER, NAMESAKE, OTHER_CLERK, Desk, at_once

BOTH = Caller("c1", ["clerk", "manager"], "acme")
AUDITOR = Caller("a1", ["auditor"], "acme")
NO_TENANT = Caller("c1", ["clerk"])


def narrowed(ask, role="clerk"):
    return {role: {"tools": ["refund"], "narrow": {"refund": {"ask": ask}}}, "auditor": {"tools": []}}


@pytest.mark.parametrize(
    ("ask", "caller", "person", "why"),
    [
        (BY_MANAGER, CLERK, OTHER_CLERK, "it takes someone with the role manager"),
        (BY_MANAGER, CLERK, NAMESAKE, "not in the caller's tenant"),
        (BY_MANAGER, CLERK, Caller("m1", ["manager"], "globex"), "not in the caller's tenant"),
        (BY_MANAGER, CLERK, Caller("m1", ["manager"]), "not in the caller's tenant"),
        (BY_MANAGER, NO_TENANT, MANAGER, "not in the caller's tenant"),
        (True, CLERK, MANAGER, "only the caller can confirm"),
        (True, CLERK, NAMESAKE, "not in the caller's tenant"),
    ],
)
def test_someone_with_no_say_can_neither_approve_nor_deny(project, ask, caller, person, why):
    desk = Desk(project, ask=ask).acting_for(caller)
    asked = desk.asks()
    for answer in (desk.approvals.approve, desk.approvals.deny):
        with pytest.raises(ApprovalError, match=why):
            answer(asked, by=person)
    assert desk.approvals.pending(person) == []
    assert desk.asks() == asked


@pytest.mark.parametrize(
    ("ask", "caller", "person"),
    [
        (BY_MANAGER, CLERK, MANAGER),
        (BY_MANAGER, NO_TENANT, Caller("m1", ["manager"])),
        (BY_MANAGER | {"self": True}, BOTH, BOTH),
        ({"approvers": ["manager", "clerk"]}, CLERK, OTHER_CLERK),
        (True, CLERK, CLERK),
    ],
)
def test_someone_with_a_say_can_do_either(project, ask, caller, person):
    desk = Desk(project, ask=ask).acting_for(caller)
    yes, no = desk.asks(amount=1), desk.asks(amount=2)
    assert [approval.id for approval in desk.approvals.pending(person)] == [yes, no]
    assert desk.approvals.approve(yes, by=person).decided_by == person.id
    assert desk.approvals.deny(no, by=person).decided_by == person.id
    desk.runs(amount=1)
    desk.refuses("approval_denied", amount=2)


@pytest.mark.parametrize(
    ("ask", "caller", "person", "why"),
    [
        (BY_MANAGER, CLERK, CLERK, "their own call"),
        (BY_MANAGER, BOTH, BOTH, "their own call"),
        (BY_MANAGER, CLERK, BOTH, "their own call"),
        (BY_MANAGER | {"self": True}, CLERK, CLERK, "it takes someone with the role manager"),
    ],
)
def test_a_caller_who_cannot_approve_their_own_call_can_still_deny_it(project, ask, caller, person, why):
    desk = Desk(project, ask=ask).acting_for(caller, confirm=lambda _: False)
    asked = desk.asks()
    with pytest.raises(ApprovalError, match=why):
        desk.approvals.approve(asked, by=person)
    assert (desk.approvals.pending(person), desk.asks()) == ([], asked)
    assert desk.approvals.deny(asked, by=person).decided_by == "c1"
    with pytest.raises(ApprovalError, match="a denial is final"):
        desk.approvals.approve(asked, by=MANAGER)
    desk.refuses("approval_denied")


def test_a_suspended_person_may_deny_but_not_approve(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    asked = desk.asks()
    desk.guard.suspend(caller=MANAGER)
    with pytest.raises(ApprovalError, match="suspended"):
        desk.approvals.approve(asked, by=MANAGER)
    assert desk.approvals.deny(asked, by=MANAGER).state == "denied"


def test_two_rules_that_both_ask_need_a_yes_each(project, each_store):
    desk = Desk(project, ask=BY_MANAGER, roles=narrowed({"approvers": ["auditor"]}))
    asked = desk.approved()
    with pytest.raises(ApprovalError, match="now needs someone with the role auditor"):
        desk.approvals.approve(asked, by=Caller("m2", ["manager"], "acme"))
    assert "approval from someone with the role auditor," in desk.refuses("approval_required").text
    assert (desk.approvals.pending(MANAGER), len(desk.approvals.pending(AUDITOR))) == ([], 1)
    desk.approvals.approve(asked, by=AUDITOR)
    desk.runs()


def test_one_person_with_both_roles_answers_both_rules(project):
    desk = Desk(project, ask=BY_MANAGER, roles=narrowed({"approvers": ["auditor"]}))
    desk.approvals.approve(desk.asks(), by=Caller("x", ["manager", "auditor"], "acme"))
    desk.runs()


def test_either_rules_approver_may_deny(project):
    desk = Desk(project, ask=BY_MANAGER, roles=narrowed({"approvers": ["auditor"]}))
    desk.approvals.deny(desk.approved(), by=AUDITOR)
    desk.refuses("approval_denied")


def test_a_role_cannot_swap_the_tools_approver_for_the_caller(project):
    desk = Desk(project, ask=BY_MANAGER, roles=narrowed(True))
    desk.approvals.approve(desk.asks(), by=CLERK)
    desk.asks()


def test_a_written_rule_replaces_the_default_for_a_deletion_only_when_it_asks(project):
    desk = Desk(project, effect="delete", roles=narrowed({"unless": {"amount": {"max": 100}}, **BY_MANAGER}))
    assert desk.approvals.get(desk.asks(amount=1)).who == "the user"
    desk.approved(amount=500)
    desk.runs(amount=500)


def test_among_roles_allow_beats_confirming_and_confirming_beats_an_approver(project):
    roles = narrowed(BY_MANAGER, "a") | narrowed(True, "b")
    desk = Desk(project, roles=roles).acting_for(Caller("c1", ["a", "b"], "acme"))
    assert desk.approvals.get(desk.asks()).who == "the user"
    desk.acting_for(Caller("c1", ["a", "b", "clerk"], "acme")).runs()


def test_of_approvers_who_race_one_gives_it(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    asked = desk.asks()

    def approve(number):
        try:
            return desk.approvals.approve(asked, by=Caller(f"m{number}", ["manager"], "acme")).decided_by
        except ApprovalError:
            return None

    assert [name for name in at_once(6, approve) if name] == [desk.approvals.get(asked).decided_by]


def test_each_answer_is_on_record_with_who_gave_it(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    yes, no = desk.approved(amount=1), desk.asks(amount=2)
    desk.approvals.deny(no, by=MANAGER, reason="too much")
    desk.runs(amount=1)
    answers = [(it["event"], it["approval"], it["by"], it.get("reason")) for it in desk.on_record("approved", "denied")]
    assert answers == [("approved", yes, "m1", None), ("denied", no, "m1", "too much")]
    calls = [(row["status"], row["approval"]) for row in desk.on_record("call")]
    assert calls == [("pending", yes), ("pending", no), ("ok", yes)]


def test_an_unknown_id_or_a_bare_name_gets_a_clear_error(project, each_store):
    desk = Desk(project, ask=BY_MANAGER)
    asked = desk.asks()
    for unknown in ("ap-000000000000", "", "%", "a\0b", "\ud800", None, 7):
        with pytest.raises(ApprovalError, match="There is no approval"):
            desk.approvals.approve(unknown, by=MANAGER)
    with pytest.raises(TypeError, match="takes a Caller"):
        desk.approvals.approve(asked, by="m1")
    with pytest.raises(ValueError, match="one line"):
        desk.approvals.deny(asked, by=MANAGER, reason="a\nb")
    assert desk.state(asked) == "pending"
