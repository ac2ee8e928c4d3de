"""A host that gives its own tools, in this process, for the operator's commands to act on from theirs."""

import json

from leastwise import Caller
from tests.support.spies import Spy

POLICY = """
version: 1
servers:
  crm: {command: [no-such-program], env: {TOKEN: "${NO_SUCH_SECRET}"}, sandbox: none}
tools:
  refund:
    effect: write
    args: {amount: {min: 1}}
    ask: {unless: {amount: {max: 100}}, approvers: [manager]}
sets:
  lookups: {tools: [find, count], effect: read}
  remote: {tools: [fetch], server: crm, effect: read}
roles:
  billing: {tools: [refund, lookups]}
  trainee:
    tools: [refund]
    narrow: {refund: {ask: {approvers: [mentor]}}}
  support: {tools: [], grantable: [refund, lookups]}
  manager: {tools: []}
  mentor: {tools: []}
agents:
  helpdesk: {tools: [refund, lookups]}
  nightly: {tools: [refund, lookups]}
"""


class Desk:
    def __init__(self, project):
        self.project = project
        self.refund, self.find = Spy("refund", {"amount": "number", "note": "string"}), Spy("find")
        self.guard = project.guard(POLICY, tools=[self.refund, self.find, Spy("count")])

    def call(self, tool, arguments=None, *, caller="c1", role="billing", tenant=None, agent="helpdesk"):
        return self.guard.session(Caller(caller, [role], tenant), agent=agent).call(tool, arguments)

    def said(self, *words):
        """What a command that must succeed prints."""
        done = self.project.run(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *words):
        return json.loads(self.said(*words, "--json"))

    def recorded(self, event):
        return [row for row in self.guard.audit.entries() if row["event"] == event]
