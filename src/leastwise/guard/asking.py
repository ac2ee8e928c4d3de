"""A call that does not stop at `pending`: it asks the caller or waits for an approver, and is then made again.

The second call is checked in full, like any other, and the time that a person takes counts against no tool.
"""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from leastwise.core.approvals import Approval, ApprovalError
from leastwise.core.call import call
from leastwise.core.masking import describe
from leastwise.core.outcomes import Abandoned, Reply, Result, text_block
from leastwise.core.party import Party
from leastwise.core.values import printable
from leastwise.core.world import Port, Steps
from leastwise.guard.approvals import Approvals

logger = logging.getLogger("leastwise")

type Confirm = Callable[[Approval], bool | Awaitable[bool | None] | None]
"""Puts an approval to the session's own caller. True approves, False denies, and anything else leaves it pending."""

# Each further round needs a record to have changed under a yes.
_ROUNDS = 3

_LAPSED = {
    "used": "An identical call used approval {}, so this one has not run. Repeat it only if it is meant to run twice.",
    "expired": "Approval {} expired, so this call has not run. Tell the user. Repeating the call asks again.",
}


class Superseded(Exception):
    """Raised by a `Confirm` to end the call at `pending`, when its session must not be the one to repeat it."""


def require_callback(given: object, name: str) -> None:
    """Called only when an approval is pending, a wrong one would show late, and only in the log."""
    if given is not None and not callable(given):
        raise TypeError(f"`{name}` takes a function, which is given the Approval: got {given!r}")


def call_and_ask(
    party: Party, name: object, sent: object, approvals: Approvals, confirm: Port | None, wait: float
) -> Steps[Result]:
    result = yield from call(party, name, sent)
    deadline, rounds = time.monotonic() + wait, 0
    while result.status == "pending" and result.approval_id and rounds < _ROUNDS:
        try:
            asked = yield from approvals.getting(result.approval_id)
            if confirm is not None and asked.awaits(party.caller):
                yield from _put_to_caller(asked, party, approvals, confirm)
            approval = yield from approvals.waiting(asked.id, deadline - time.monotonic())
        except Abandoned:
            yield from approvals.cancelling(result.approval_id, party.caller)
            break
        except Superseded:
            break
        except Exception as error:
            logger.warning("%s stays pending: %s", result.approval_id, printable(describe(error)))
            break
        if approval.state in _LAPSED:
            # Asking again unbidden would invite a second yes, or go on for ever.
            return replace(result, reply=Reply([text_block(_LAPSED[approval.state].format(approval.id))]))
        if approval.state == "pending" and approval.needs == asked.needs:
            break
        # If another caller of the same approval gave up, repeating the call makes it pending again.
        rounds += approval.state != "cancelled"
        result = yield from call(party, name, sent)
    return result


def _put_to_caller(approval: Approval, party: Party, approvals: Approvals, confirm: Port) -> Steps[None]:
    answer = yield confirm, approval
    if answer is True or answer is False:
        try:
            yield from approvals.answering(approval.id, party.caller, yes=answer)
        except ApprovalError as error:
            logger.info("%s", printable(str(error)))
