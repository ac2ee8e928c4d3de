"""Load a policy that is meant to be at fault."""

import pytest

from leastwise import PolicyError
from tests.support.spies import Spy

MARK = "# <-"

LINE = {
    "type": "object",
    "properties": {"sku": {"type": "string"}, "amount": {"type": "number"}},
    "required": ["sku"],
}


def refund():
    return Spy(
        "refund",
        {
            "order_id": "string",
            "amount": "number",
            "note": "string",
            "method": {"enum": ["card", "voucher"]},
            "tags": {"type": "array", "items": {"type": "string"}},
            "lines": {"type": "array", "items": LINE},
            "extra": "object",
        },
    )


def faults_of(project, policy=None, **options):
    with pytest.raises(PolicyError) as caught:
        project.guard(policy, **options)
    return caught.value.faults


def check_only_fault(project, policy, message, hint, **options):
    """The policy has one fault, on the line that holds MARK."""
    faults = faults_of(project, policy, **options)
    lines = project.policy.read_text(encoding="utf-8").split("\n")
    marked = [number for number, text in enumerate(lines, 1) if MARK in text]
    assert [(fault.file, fault.line) for fault in faults] == [(str(project.policy), *marked)], faults
    assert message in faults[0].message, faults
    assert hint in faults[0].hint, faults
