"""The port of a `sql` tool."""

from leastwise.core.outcomes import FAILED, Reply
from leastwise.core.world import Run
from leastwise.policy.declared.sql import Sql
from leastwise.tools.sql.engine import Job
from leastwise.tools.sql.failures import RolledBack
from leastwise.tools.sql.rows import Rows
from leastwise.tools.sql.source import Source


class SqlTool:
    """It asks the gate again, since a loader has passed none and an approval may have taken a while."""

    def __init__(self, source: Source, name: str, sql: Sql, timeout: float) -> None:
        self.gate = source
        self._name = name
        self._sql = sql
        self._timeout = timeout

    def run(self, request: Run) -> Reply:
        self.gate.run()
        self.gate.engine.run(job := self._job(request))
        return self._reply(job)

    async def arun(self, request: Run) -> Reply:
        await self.gate.arun()
        await self.gate.engine.arun(job := self._job(request))
        return self._reply(job)

    def _job(self, request: Run) -> Job:
        return Job(self._name, self._sql, request, Rows(request.route.most_rows if request.route else 1), self._timeout)

    def _reply(self, job: Job) -> Reply:
        if job.request.route is not None:
            return job.rows.reply()
        if job.rows.is_cut:
            raise RolledBack(FAILED, f"`{self._name}` gave several rows, and a record is one", writes=False)
        return Reply([], job.rows.kept[0] if job.rows.kept else None)
