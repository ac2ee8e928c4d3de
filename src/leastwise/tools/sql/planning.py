"""What planning a database comes to."""

from dataclasses import dataclass, field

from leastwise.policy.plans import Plan


@dataclass(frozen=True)
class Proposal:
    plan: Plan
    script: list[str]
    """Lines of SQL, for a person to review and apply."""
    notes: list[str] = field(default_factory=list)
    role: str | None = None
    is_new: bool = False
    """Whether the role has yet to be made."""
    is_in_url: bool = True


class PlanError(Exception):
    """The lock was left as it was."""

    def __init__(self, *problems: str) -> None:
        super().__init__("; ".join(problems))
