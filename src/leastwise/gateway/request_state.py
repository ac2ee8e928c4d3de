"""The `requestState` that ties a client's answer to the approval that it was asked about.

The SDK's own would fail the call on a stale state, where we ask again, and would look at every plain call.
That a yes is used once is the store's concern.
"""

import re
import time

from leastwise.core.approvals import Approval
from leastwise.core.caller import Caller
from leastwise.gateway.seals import Seals
from leastwise.store.database import StoreError

_STATE = re.compile(r"([\w-]{1,64})\.([0-9]{1,12})\.([0-9a-f]{64})", re.ASCII)


async def sealed(seals: Seals, caller: Caller, approval: Approval, tool: str, arguments: object) -> str:
    expiry = str(int(approval.expires_at.timestamp()) + 1)
    seal = await seals.seal("approval", caller.tenant, caller.id, approval.id, expiry, tool, arguments or {})
    return f"{approval.id}.{expiry}.{seal}"


async def approval_in(seals: Seals, caller: Caller, state: object, tool: str, arguments: object) -> str | None:
    """The approval's id, if we sealed this state for this very call and it has not expired."""
    if not isinstance(state, str) or (found := _STATE.fullmatch(state)) is None:
        return None
    approval_id, expiry, seal = found.groups()
    try:
        is_ours = await seals.fits(
            seal, "approval", caller.tenant, caller.id, approval_id, expiry, tool, arguments or {}
        )
    except RecursionError, StoreError:
        return None
    return approval_id if is_ours and time.time() < int(expiry) else None
