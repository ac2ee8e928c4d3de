"""What PostgreSQL and SQLite have in common."""

from dataclasses import dataclass
from typing import Protocol

from leastwise.core.world import Run
from leastwise.policy.declared.sql import Sql
from leastwise.tools.sql.review import Review
from leastwise.tools.sql.rows import Rows


@dataclass(slots=True)
class Job:
    tool: str
    sql: Sql
    request: Run
    rows: Rows
    seconds: float


class Engine(Protocol):
    kind: str
    name: str
    """Where the database is, with no password."""

    def review(self, *, probing: bool = False) -> Review:
        """Blocks. Raises Unavailable."""

    def run(self, job: Job) -> None: ...

    async def arun(self, job: Job) -> None: ...

    def retire(self) -> None:
        """Keep no idle connection from now on."""
