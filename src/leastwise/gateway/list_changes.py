"""Tell the client when a grant's start or end changes its list of tools."""

import asyncio
from typing import Any

from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from leastwise.guard.session import Session
from leastwise.store.database import StoreError

_POLL_SECONDS = 0.5

# With its tighter arguments, which show in the tool's schema.
_GrantedTool = tuple[str, str | None]


class ListChanges:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._subscribers = InMemorySubscriptionBus()
        self._legacy_client: ServerSession | None = None
        self._granted: set[_GrantedTool] = set()
        self._looking = asyncio.Lock()
        self.listen = ListenHandler(self._subscribers)

    async def initialized(self, context: ServerRequestContext[Any], _: object) -> None:
        """A legacy client is told without having subscribed."""
        self._legacy_client = context.session

    async def follow(self) -> None:
        """Grants are made in other processes and end by the clock, so nothing tells us."""
        while self._session.can_be_granted:
            await self.look()
            await asyncio.sleep(_POLL_SECONDS)

    async def look(self) -> None:
        async with self._looking:
            granted = await self._granted_now() if self._session.can_be_granted else set()
            if granted == self._granted:
                return
            self._granted = granted
        await self._subscribers.publish(ToolsListChanged())
        if self._legacy_client is not None:
            await self._legacy_client.send_tool_list_changed()

    async def _granted_now(self) -> set[_GrantedTool]:
        try:
            grants = await self._session.guard.agrants_of(self._session.caller)
        except StoreError:
            return set()  # The list leaves them out too.
        held = await self._session.aheld() if grants else []
        return {(tool, grant.args) for grant in grants for tool in grant.tools if tool in held}
