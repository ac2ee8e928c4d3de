"""The gateway's check of tokens, under a policy that is read from a file."""

from contextlib import closing

import pytest

from leastwise.gateway.identity.bearers import BadToken, Bearers, CannotVerify
from leastwise.guard.tokens import Tokens
from leastwise.policy.load import read_policy
from leastwise.store.opening import database_for

ROLES = {"roles": {name: {"tools": []} for name in ("support", "billing")}}
AGENTS = {"agents": {name: {"tools": []} for name in ("helpdesk", "reports")}}


class Door:
    def __init__(self, project):
        self.project = project
        self.database = project.closing.enter_context(closing(database_for(project.policy, project.state_url)))
        self.bearers, self.tokens = Bearers(self.database), Tokens(self.database)
        self.load()

    def load(self, **sections):
        policy, faults = read_policy(self.project.write_policy(ROLES | sections))
        faults.raise_if_any()
        self.identity = policy.identity

    async def admits(self, token):
        return await self.bearers.of(token, self.identity)

    async def refuses(self, token, cause):
        with pytest.raises(BadToken, match=cause) as caught:
            await self.admits(token)
        assert str(caught.value).isprintable()
        assert len(token) < 20 or token[-20:] not in str(caught.value)

    async def cannot_tell(self, token, cause):
        with pytest.raises(CannotVerify, match=cause):
            await self.admits(token)
