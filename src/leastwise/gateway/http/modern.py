"""Protocol 2026-07-28, in which each request stands alone and closing its stream cancels it."""

from collections.abc import Mapping

from mcp.shared.inbound import (
    ERROR_CODE_HTTP_STATUS,
    MCP_PROTOCOL_VERSION_HEADER,
    InboundLadderRejection,
    classify_inbound_request,
    unsupported_protocol_version_rejection,
    validate_mcp_param_headers,
    x_mcp_header_map,
)
from mcp_types import PROTOCOL_VERSION_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from leastwise.core.definitions import Definition
from leastwise.core.values import JsonObject
from leastwise.gateway.http.dispatch import Dispatch, answer
from leastwise.gateway.http.exchange import Exchange
from leastwise.gateway.http.refusals import Refusal


def is_modern(headers: Mapping[str, str], message: JsonObject) -> bool:
    """A version that we do not know counts too, since this protocol has the error for it."""
    if (version := headers.get(MCP_PROTOCOL_VERSION_HEADER)) is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS:
        return True
    meta = params.get("_meta") if type(params := message.get("params")) is dict else None
    return type(meta) is dict and PROTOCOL_VERSION_META_KEY in meta and message.get("method") != "initialize"


class Modern:
    def __init__(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch
        self._definitions: Mapping[str, Definition] = {}
        self._schemas_with_headers: dict[str, JsonObject] = {}

    async def post(self, exchange: Exchange) -> bool:
        """False for a message that is owed no answer."""
        message, headers = exchange.message, exchange.headers
        if "method" not in message:
            raise Refusal(400, "In this protocol a client sends no responses.")
        if "id" not in message:
            _raise_if(unsupported_protocol_version_rejection(headers.get(MCP_PROTOCOL_VERSION_HEADER, "")), exchange)
            return False
        route = classify_inbound_request(message, headers=headers)
        if isinstance(route, InboundLadderRejection):
            raise _refusal(route, exchange)
        if message["method"] == "tools/call":
            _raise_if(await self._header_fault(exchange, message["params"]), exchange)
        elif message["method"] == "subscriptions/listen" and not exchange.can_stream:
            raise Refusal(406, "A subscription needs a client that accepts text/event-stream.")
        runner = self._dispatch.runner(route.protocol_version, route.client_capabilities)
        await exchange.serve(answer(runner, exchange), [])
        return True

    async def _header_fault(self, exchange: Exchange, params: JsonObject) -> InboundLadderRejection | None:
        """A tool's schema may ask for arguments to be repeated in headers, which a proxy might route by."""
        session, name, arguments = exchange.session, params.get("name"), params.get("arguments") or {}
        if session.definitions is not self._definitions:
            self._definitions = session.definitions
            schemas = ((tool, definition.input_schema) for tool, definition in session.definitions.items())
            self._schemas_with_headers = {tool: schema for tool, schema in schemas if x_mcp_header_map(schema)}
        schema = self._schemas_with_headers.get(name) if type(name) is str else None
        if schema is None or type(arguments) is not dict or name not in await session.aheld():
            return None
        return validate_mcp_param_headers(schema, arguments, exchange.headers)


def _raise_if(rejection: InboundLadderRejection | None, exchange: Exchange) -> None:
    if rejection is not None:
        raise _refusal(rejection, exchange)


def _refusal(rejection: InboundLadderRejection, exchange: Exchange) -> Refusal:
    status, code = ERROR_CODE_HTTP_STATUS[rejection.code], rejection.code
    return Refusal(status, rejection.message, code=code, data=rejection.data, request_id=exchange.request_id)
