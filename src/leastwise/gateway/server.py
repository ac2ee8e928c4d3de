"""A guard as an MCP server. It has handlers for tools alone, so nothing else passes."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import mcp_types
from mcp.server import NotificationOptions, Server
from mcp.server.context import CallNext
from mcp.server.models import InitializationOptions
from mcp.shared.exceptions import MCPError

from leastwise.core.outcomes import Result
from leastwise.core.relay import Relay
from leastwise.gateway.elicitation import call_asking_mid_call, call_in_rounds
from leastwise.gateway.list_changes import ListChanges
from leastwise.gateway.messages import result_message, tool_message
from leastwise.gateway.progress import Reports, wants_progress
from leastwise.gateway.questions import Outcome, ParkedCalls, relay_mid_call
from leastwise.gateway.seals import Seals
from leastwise.gateway.visits import Context, Visit, is_modern, shows_forms
from leastwise.guard.guard import Guard

_PLAIN_KEYS = frozenset({"name", "arguments", "_meta", "requestState", "inputResponses"})


class Gateway:
    """The handlers return plain dicts, which the SDK accepts and which saves building models twice."""

    def __init__(self, guard: Guard, visit_of: Callable[[Context], Visit]) -> None:
        self._visit_of = visit_of
        self._parked = ParkedCalls()
        self.seals = Seals(guard.database)
        self.changes = ListChanges(guard)
        self.server: Server[Any] = Server(
            "leastwise",
            version=version("leastwise"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=lambda context, params: self.changes.listen(context, visit_of(context), params),
        )
        self._stamp = {mcp_types.SERVER_INFO_META_KEY: self.server.server_info_stamp}
        # In place of the SDK's tracing, which costs time on every call even with nothing to export to.
        self.server.middleware[:] = [self._take_plain_calls]

    def greeting(self) -> InitializationOptions:
        return self.server.create_initialization_options(NotificationOptions(tools_changed=True))

    async def _list_tools(self, context: Context, _: object) -> Any:
        session = self._visit_of(context).session
        await self.changes.look(session.caller)
        tools = [tool_message(tool, is_modern(context)) for tool in await session.atools()]
        return {"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "private"}

    async def _take_plain_calls(self, ctx: Context, call_next: CallNext) -> Any:
        """The SDK would rebuild each call and result as models. The guard has checked them both."""
        if not _is_plain_call(ctx):
            return await call_next(ctx)
        message = await self._call_tool(ctx)
        return message | {"_meta": message.get("_meta", {}) | self._stamp} if is_modern(ctx) else message

    async def _call_tool(self, context: Context, _: object = None) -> Any:
        outcome = await self._outcome(context, self._visit_of(context))
        if not isinstance(outcome, Result):
            return outcome
        if outcome.code == "unknown_tool":
            raise MCPError(mcp_types.INVALID_PARAMS, outcome.text)
        return result_message(outcome, is_modern(context))

    async def _outcome(self, context: Context, visit: Visit) -> Outcome:
        session, params = visit.session, context.params or {}
        can_ask = shows_forms(context.session.client_capabilities)
        if is_modern(context) and (can_ask or self._parked.is_named_by(params)):
            return await self._parked.call(
                context, visit, lambda relay: call_in_rounds(session.relaying(relay), self.seals, params)
            )
        if not can_ask and not wants_progress(context):
            return await session.acall(params["name"], params.get("arguments"))
        reports = Reports()
        relay = Relay(
            reports.add if wants_progress(context) else None,
            partial(relay_mid_call, context, visit) if can_ask else None,
        )
        async with reports.going_to(context):
            if can_ask:
                return await call_asking_mid_call(context, visit, relay, params)
            return await session.relaying(relay).acall(params["name"], params.get("arguments"))


def _is_plain_call(context: Context) -> bool:
    params = context.params
    if context.method != "tools/call" or context.request_id is None or not params or params.keys() - _PLAIN_KEYS:
        return False
    is_open = is_modern(context) or context.session.client_params is not None
    return is_open and type(params.get("name")) is str
