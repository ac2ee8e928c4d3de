"""What the approver, the model and the store each get to see."""

import hashlib
import json
import logging

import pytest

from leastwise import Caller
from tests.support.desk import BY_MANAGER, CLERK, OWN_ORDER, Desk

PIN = "made-up-pin-marker"


def test_the_approver_sees_who_asks_the_rule_and_every_argument(project, each_store):
    desk = Desk(project, ask={"unless": {"amount": {"max": 100}}, **BY_MANAGER}).acting_for(CLERK, agent="helpdesk")
    arguments = {"amount": 640, "note": "é" * 50_000 + "the end", "extra": {"to": [1, None, "\0"]}}
    approval = desk.approvals.get(desk.asks(**arguments))
    [need] = approval.needs
    assert approval.arguments == arguments
    assert '"ask"' in project.policy.read_text().splitlines()[need.line - 1]
    assert str(approval).splitlines()[:-1] == [
        "c1 (role clerk; tenant acme; agent helpdesk) asks to run refund with:",
        '    "amount": 640',
        f'    "note": "{arguments["note"]}"',
        '    "extra": {"to":[1,null,"\\u0000"]}',
        "Without approval, `amount` must be at most 100. It needs a yes from someone with the role manager"
        f" (leastwise.yaml:{need.line}).",
    ]


def test_control_and_invisible_characters_are_spelled_out_wherever_they_are(project):
    desk = Desk(project, ask=BY_MANAGER)
    for character in "\n\r\x1b\x7f\x85\xa0\xad\u200b\u202e\u2028\u2066\u2800\u3164\ufe0f\ufeff\U000e0041\U000e0100":
        text = f"a{character}b"
        desk.acting_for(Caller(text, ["clerk", text], text), agent=text)
        shown = str(desk.approvals.get(desk.asks(note=text, extra={text: [text]})))
        assert len(shown.split("\n")) == 5
        assert shown.isascii()
        assert shown.replace("\n", "").isprintable()
        assert shown.count("a\\") == 7


def test_a_spelled_out_character_cannot_be_mistaken_for_text_that_spells_it(project):
    desk = Desk(project, ask=BY_MANAGER)
    lines = [str(desk.approvals.get(desk.asks(note=note))).splitlines()[1] for note in ("\u200b", "\\u200b")]
    assert lines == ['    "note": "\\u200b"', '    "note": "\\\\u200b"']


def test_the_model_learns_that_a_person_must_give_it_and_no_way_to(project):
    result = Desk(project, ask=True).refuses("approval_required")
    assert result.text == (
        f"This call needs approval from the user, so it has not run. It is waiting as approval {result.approval_id}."
        " A person must give that: you cannot. Tell the user, and repeat exactly this call once it has been given."
    )


@pytest.mark.parametrize("name", ["confirm", "approved", "approval_id"])
def test_no_argument_gives_the_yes(project, name):
    desk = Desk(project, ask=True)
    asked = desk.asks()
    desk.refuses("invalid_arguments", **{name: asked if name == "approval_id" else True})
    assert desk.state(asked) == "pending"


def test_a_secret_is_shown_masked_and_still_bound(project, each_store):
    desk = Desk(project, ask=BY_MANAGER, args={"pin": {"secret": True}, "extra.key": {"secret": True}})
    call = {"pin": PIN, "extra": {"key": PIN, "label": "work"}}
    approval = desk.approvals.get(desk.approved(**call))
    assert approval.arguments == {"pin": "[secret]", "extra": {"key": "[secret]", "label": "work"}}
    desk.asks(**call | {"pin": "[secret]"})
    desk.asks(**call | {"extra": {"key": "another", "label": "work"}})
    assert desk.runs(**call) == call


def test_neither_a_secret_nor_a_record_is_stored_logged_or_announced(project, caplog):
    caplog.set_level(logging.DEBUG)
    ask = {"unless": {"pin": {"max_length": 2}}, **BY_MANAGER}
    budget = {"calls": 1, "per": "1h", "by": "pin"}
    desk = Desk(project, ask=ask, args=OWN_ORDER | {"pin": {"secret": True}}, budget=budget)
    desk.orders["7"]["card"] = "made-up-card-marker"
    approval = desk.approvals.get(desk.approved(order_id="7", pin=PIN))
    desk.runs(order_id="7", pin=PIN)
    refusal = desk.refuses("over_budget", order_id="7", pin=PIN)
    stored = b"".join(path.read_bytes() for path in project.state.parent.iterdir()).decode(errors="replace")
    assert approval.id in stored
    assert "marker" not in stored + caplog.text + f"{approval} {approval!r} {refusal}"
    call = json.dumps(["acme", "c1", None, "refund", {"order_id": "7", "pin": PIN}], separators=(",", ":"))
    assert hashlib.sha256(call.encode()).hexdigest() not in stored
