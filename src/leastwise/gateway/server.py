"""A session as an MCP server. It has handlers for tools alone, so nothing else passes."""

import asyncio
from importlib.metadata import version
from typing import Any

import mcp_types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from leastwise.core.outcomes import Result, text_block
from leastwise.core.values import JsonObject
from leastwise.gateway.elicitation import Elicitation, shows_forms
from leastwise.gateway.list_changes import ListChanges
from leastwise.guard.session import ListedTool, Session

# Some clients show the model only the structured result, so word of a cut has to be in there too.
CUT_SHORT_KEY = "_cut_short"

_PLAIN_KEYS = frozenset({"name", "arguments", "_meta", "requestState", "inputResponses"})


def mcp_server(session: Session, changes: ListChanges, client_gone: asyncio.Future[None]) -> Server[Any]:
    elicitation, policy = Elicitation(session, client_gone), session.guard.policy
    # So that the calls of all other tools pay nothing for asking.
    may_ask = {name for name in policy.tools if any(rule.layer.ask for rule in policy.rules(name))}

    # The handlers return plain dicts, which the SDK accepts and which saves building models twice.
    async def list_tools(context: ServerRequestContext[Any], _: object) -> Any:
        # Or a grant that starts and ends between two polls could stay on the client's list.
        await changes.look()
        tools = [_tool(tool, _is_modern(context)) for tool in await session.atools()]
        return {"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "private"}

    async def call_tool(context: ServerRequestContext[Any], _: object = None) -> Any:
        params = context.params or {}
        name, arguments = params["name"], params.get("arguments")
        if name not in may_ask or not shows_forms(context):
            result = await session.acall(name, arguments)
        elif not _is_modern(context):
            result = await elicitation.call_legacy(context, name, arguments)
        elif isinstance(found := await elicitation.call_modern(context, name, arguments), Result):
            result = found
        else:
            return found
        if result.code == "unknown_tool":
            raise MCPError(mcp_types.INVALID_PARAMS, result.text)
        return _result(result, _is_modern(context))

    async def take_plain_calls(ctx: ServerRequestContext[Any], call_next: CallNext) -> Any:
        """The SDK would rebuild each call and result as models. The guard has checked them both."""
        if not _is_plain_call(ctx):
            return await call_next(ctx)
        message = await call_tool(ctx)
        return message | {"_meta": message.get("_meta", {}) | stamp} if _is_modern(ctx) else message

    server: Server[Any] = Server(
        "leastwise",
        version=version("leastwise"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_subscriptions_listen=changes.listen,
    )
    server.add_notification_handler("notifications/initialized", mcp_types.NotificationParams, changes.initialized)
    stamp = {mcp_types.SERVER_INFO_META_KEY: server.server_info_stamp}
    # In place of the SDK's tracing, which costs time on every call even with nothing to export to.
    server.middleware[:] = [take_plain_calls]
    return server


def _is_plain_call(context: ServerRequestContext[Any]) -> bool:
    params = context.params
    if context.method != "tools/call" or context.request_id is None or not params or params.keys() - _PLAIN_KEYS:
        return False
    is_open = _is_modern(context) or context.session.client_params is not None
    return is_open and type(params.get("name")) is str


def _is_modern(context: ServerRequestContext[Any]) -> bool:
    """Before the 2026-07-28 revision, a structured result had to be an object."""
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def _tool(tool: ListedTool, is_modern: bool) -> JsonObject:
    listing = {
        "name": tool.name,
        "title": tool.title,
        "description": tool.description,
        "inputSchema": tool.input_schema if is_modern else _for_legacy(tool.input_schema),
        "annotations": tool.annotations,
    }
    output = tool.output_schema
    if output and isinstance(output, dict) and (is_modern or output.get("type") == "object"):
        return listing | {"outputSchema": output if is_modern else _for_legacy(output)}
    return listing


def _for_legacy(schema: JsonObject) -> JsonObject:
    """Older revisions forbid `true` and `false` as a property's schema, and one such tool spoils the whole list."""
    if "properties" not in schema:
        return schema
    spelled_out: dict[bool, JsonObject] = {True: {}, False: {"not": {}}}
    properties = {name: spelled_out[it] if type(it) is bool else it for name, it in schema["properties"].items()}
    return schema | {"properties": properties}


def _result(result: Result, is_modern: bool) -> JsonObject:
    reply = result.reply
    message: JsonObject = {"content": reply.content, "isError": result.is_error}
    if is_modern:
        message["resultType"] = "complete"
    if reply.structured and type(reply.data) is dict:
        message["structuredContent"] = reply.data | {CUT_SHORT_KEY: reply.cut_short} if reply.cut_short else reply.data
    elif reply.structured and is_modern:
        message["structuredContent"] = reply.data
    elif reply.structured and not reply.content:
        message["content"] = [text_block(reply.text)]
    if result.is_error:
        ours = {"status": result.status, "code": result.code, "approval_id": result.approval_id}
        message["_meta"] = {**(reply.meta or {}), "leastwise": ours}
    elif reply.meta:
        message["_meta"] = reply.meta
    return message
