"""Tell a client when a grant or an edit of the policy changes its list of tools."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from leastwise.core.caller import Caller
from leastwise.gateway.visits import Context, Visit
from leastwise.guard.guard import Guard
from leastwise.store import standing_rows
from leastwise.store.database import StoreError

_POLL_SECONDS = 0.5
# A token expires, and a provider withdraws a key, with no change in the store.
_QUIET_SECONDS = 30.0


class _Follower:
    def __init__(self, visit: Visit, tell: Callable[[], Awaitable[object]]) -> None:
        self._visit = visit
        self._tell = tell
        self._policy = visit.session.policy
        self._granted: set[tuple[str, str | None]] = set()
        self._is_untold = False
        self.stirred = asyncio.Event()
        self.is_over = False

    async def start(self) -> None:
        self._granted = await self._granted_now()

    async def look(self) -> None:
        policy, granted = self._visit.session.policy, await self._granted_now()
        if policy is not self._policy or granted != self._granted:
            self._policy, self._granted, self._is_untold = policy, granted, True
            self.stirred.set()

    async def follow(self) -> None:
        while not self.is_over and await self._visit.renew():
            await self.look()
            if self._is_untold:
                self._is_untold = False
                await self._tell()
            with suppress(TimeoutError):  # A grant also ends by the clock, or with its last use.
                await asyncio.wait_for(self.stirred.wait(), _POLL_SECONDS if self._granted else _QUIET_SECONDS)
            self.stirred.clear()

    async def _granted_now(self) -> set[tuple[str, str | None]]:
        """Each tool with its tighter arguments, which show in its schema."""
        session = self._visit.session
        try:
            grants = await session.guard.agrants_of(session.caller) if session.can_be_granted else ()
        except StoreError:
            return set()  # The list leaves them out too.
        held = await session.aheld() if grants else []
        return {(tool, grant.args) for grant in grants for tool in grant.tools if tool in held}


class ListChanges:
    """However many clients listen, the store is asked one question at each poll."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._followers: dict[tuple[str | None, str], set[_Follower]] = {}
        self._is_closed = False

    async def watch(self) -> None:
        """Grants are made in other processes, so nothing tells us."""
        seen = None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if self._followers and (found := (await self._version(), id(self._guard.policy))) != seen:
                seen = found
                self._stir()

    async def _version(self) -> int | None:
        database = self._guard.database
        with suppress(StoreError):
            return 0 if database.is_surely_absent() else await database.aread(standing_rows.version)
        return None

    def _stir(self) -> None:
        for follower in (it for followers in self._followers.values() for it in followers):
            follower.is_over = self._is_closed
            follower.stirred.set()

    def close(self) -> None:
        self._is_closed = True
        self._stir()

    async def look(self, caller: Caller) -> None:
        """Before listing, or a grant that starts and ends between two polls could stay on the client's list."""
        for follower in list(self._followers.get((caller.tenant, caller.id), ())):
            await follower.look()

    @asynccontextmanager
    async def following(self, visit: Visit, tell: Callable[[], Awaitable[object]]) -> AsyncIterator[asyncio.Task[None]]:
        """Gives a task that ends when the caller may no longer be served, or when the gateway stops."""
        follower, caller = _Follower(visit, tell), visit.session.caller
        await follower.start()
        follower.is_over = self._is_closed
        self._followers.setdefault((caller.tenant, caller.id), set()).add(follower)
        task = asyncio.create_task(follower.follow())
        try:
            yield task
        finally:
            task.cancel()
            self._followers[caller.tenant, caller.id].discard(follower)
            if not self._followers[caller.tenant, caller.id]:
                del self._followers[caller.tenant, caller.id]

    async def listen(self, context: Context, visit: Visit, params: Any) -> Any:
        """Serve a modern client's subscription."""
        bus = InMemorySubscriptionBus()
        handler = ListenHandler(bus)
        # The SDK would acknowledge the kinds of change that we never pass on.
        wanted = type(params.notifications)(tools_list_changed=params.notifications.tools_list_changed)
        async with self.following(visit, lambda: bus.publish(ToolsListChanged())) as following:
            following.add_done_callback(lambda _: handler.close())
            return await handler(context, params.model_copy(update={"notifications": wanted}))
