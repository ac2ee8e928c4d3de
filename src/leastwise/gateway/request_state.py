"""The `requestState` that ties a client's answer to the question that it was asked.

The SDK's own would fail the call on a stale state, where we ask again, and would look at every plain call.
"""

import hmac
import re
import secrets
import time

from leastwise.core.approvals import Approval
from leastwise.core.caller import Caller
from leastwise.core.canonical import canonical

_STATE = re.compile(r"([\w-]{1,64})\.([0-9]{1,12})\.([0-9a-f]{64})", re.ASCII)


class RequestStates:
    """The key lives and dies with this object. That a yes is used once is the store's concern."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._key = secrets.token_bytes(32)

    def sealed(self, approval: Approval, tool: str, arguments: object) -> str:
        expiry = str(int(approval.expires_at.timestamp()) + 1)
        return f"{approval.id}.{expiry}.{self._seal(approval.id, expiry, tool, arguments)}"

    def approval_in(self, state: object, tool: str, arguments: object) -> str | None:
        """The approval's id, if we sealed this state for this very call and it has not expired."""
        if not isinstance(state, str) or (found := _STATE.fullmatch(state)) is None:
            return None
        approval_id, expiry, seal = found.groups()
        try:
            is_ours = hmac.compare_digest(seal, self._seal(approval_id, expiry, tool, arguments))
        except RecursionError:
            return None
        return approval_id if is_ours and time.time() < int(expiry) else None

    def _seal(self, approval_id: str, expiry: str, tool: str, arguments: object) -> str:
        covered = [self._caller.tenant, self._caller.id, approval_id, expiry, tool, arguments or {}]
        return hmac.digest(self._key, canonical(covered).encode(), "sha256").hex()
