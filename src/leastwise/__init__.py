"""Least privilege for AI agents: one policy file, enforced in code."""

from leastwise.core.caller import Caller
from leastwise.core.outcomes import Decision, Result, ToolError
from leastwise.guard.guard import Guard
from leastwise.guard.locking import LockError
from leastwise.guard.session import ListedTool, Session
from leastwise.policy.faults import Fault, PolicyError
from leastwise.tools.tool import Tool

__all__ = [
    "Caller",
    "Decision",
    "Fault",
    "Guard",
    "ListedTool",
    "LockError",
    "PolicyError",
    "Result",
    "Session",
    "Tool",
    "ToolError",
]
