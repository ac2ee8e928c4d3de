"""Least privilege for AI agents: one policy file, enforced in code."""

from leastwise.core.approvals import Approval, ApprovalError
from leastwise.core.caller import Caller
from leastwise.core.outcomes import Decision, Result, ToolError
from leastwise.core.standing import Grant, Suspension
from leastwise.guard.grants import GrantError
from leastwise.guard.guard import Guard
from leastwise.guard.listing import ListedTool
from leastwise.guard.locking import LockError
from leastwise.guard.session import Session
from leastwise.guard.tokens import TokenError
from leastwise.policy.faults import Fault, PolicyError
from leastwise.store.database import StoreError
from leastwise.tools.tool import Tool

__all__ = [
    "Approval",
    "ApprovalError",
    "Caller",
    "Decision",
    "Fault",
    "Grant",
    "GrantError",
    "Guard",
    "ListedTool",
    "LockError",
    "PolicyError",
    "Result",
    "Session",
    "StoreError",
    "Suspension",
    "TokenError",
    "Tool",
    "ToolError",
]
