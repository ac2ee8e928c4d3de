"""One MCP connection to a server. The SDK speaks the protocol; replies stay plain dicts.

It declares no client capability, so the server cannot ask for roots, sampling or input from the user.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import mcp_types
from mcp import ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCRequest
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from leastwise.core import limits
from leastwise.core.masking import mask_json, mask_text
from leastwise.core.outcomes import Reply, withheld
from leastwise.core.values import JsonObject, printable, shorten
from leastwise.tools.launch import Launch, lines_of
from leastwise.tools.process import started
from leastwise.tools.server_wire import ServerError, ServerWire, Unreadable
from leastwise.tools.wire import read_line

logger = logging.getLogger("leastwise.servers")

_CLIENT = mcp_types.Implementation(name="leastwise", version=version("leastwise"))
_RESERVED_META = ("leastwise", "io.modelcontextprotocol/")


class Connection:
    def __init__(self, name: str, launch: Launch, *, probe: bool) -> None:
        """With `probe` it tries the modern protocol first. Without, it opens with the older handshake."""
        self._name = name
        self._probe = probe
        self._launch = launch
        self._envelope: JsonObject = {}
        self._recent_secrets: deque[str] = deque(maxlen=256)
        self.last_words: deque[str] = deque(maxlen=3)
        self.over = asyncio.Event()
        self.tools_changed = False
        self.ended_while_greeting = False

    async def serve(self, folder: Path, on_ready: Callable[[], object]) -> None:
        """Run the server until it ends or this is cancelled."""
        async with started(self._launch, folder) as process:
            logging_errors = asyncio.create_task(self._log_errors(process))
            self._wire = ServerWire(process, self.over, self._log, self._note_change)
            session = ClientSession(dispatcher=JSONRPCDispatcher(self._wire, self._wire), client_info=_CLIENT)
            try:
                async with session:
                    try:
                        await self._greet(session)
                    except ConnectionClosedError:
                        self.ended_while_greeting = True
                        raise
                    on_ready()
                    await self.over.wait()
            finally:
                has_ended = self.over.is_set()
                self._wire.fail_requests()
                if has_ended:
                    await asyncio.wait([logging_errors], timeout=0.2)

    def _note_change(self) -> None:
        self.tools_changed = True

    async def _greet(self, session: ClientSession) -> None:
        if self._probe:
            with suppress(MCPError, RuntimeError, ValueError):
                await session.discover()
        if session.discover_result is None:
            try:
                await session.initialize()
            except MCPError as error:
                # A slow starter can take our abandoned probe after all, and then refuses the older handshake.
                if error.code != mcp_types.UNSUPPORTED_PROTOCOL_VERSION:
                    raise
                await session.discover()
        if session.discover_result is not None:
            self._envelope["_meta"] = {
                mcp_types.PROTOCOL_VERSION_META_KEY: session.protocol_version,
                mcp_types.CLIENT_INFO_META_KEY: _CLIENT.model_dump(exclude_none=True),
                mcp_types.CLIENT_CAPABILITIES_META_KEY: {},
            }
            if (tools := session.discover_result.capabilities.tools) and tools.list_changed:
                await self._subscribe()

    async def _subscribe(self) -> None:
        """A modern server tells only subscribers of a change. It answers when it stops, so nothing waits on this."""
        params = {"notifications": {"toolsListChanged": True}} | self._envelope
        request = JSONRPCRequest(jsonrpc="2.0", id="changes", method="subscriptions/listen", params=params)
        await self._wire.send(SessionMessage(request))

    async def _log_errors(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr is not None
        while line := await read_line(process.stderr):
            self._log(b"(a very long line)" if line.too_long else line.data)

    def _log(self, line: bytes) -> None:
        if text := printable(shorten(self.masked(line.decode(errors="replace")).strip(), 1000)):
            self.last_words.append(text)
            logger.info("[%s] %s", self._name, text)

    def masked(self, text: str) -> str:
        return mask_text(text, [*self._launch.secrets, *self._recent_secrets])

    async def list_tools(self, timeout: float) -> dict[str, JsonObject]:
        self.tools_changed = False
        tools: dict[str, JsonObject] = {}
        page: JsonObject = {}
        for _ in range(limits.TOOLS_PER_SERVER):
            result = await self._request("tools/list", page, timeout)
            if type(listed := result.get("tools") or []) is not list:
                raise ServerError("what it gave for its tools is not a list")
            # Some servers write null for each field that a tool does not have.
            for tool in ({k: v for k, v in it.items() if v is not None} for it in listed if _is_tool(it)):
                if tools.setdefault(tool["name"], tool) != tool:
                    raise ServerError(f"it lists two different tools as `{shorten(tool['name'])}`")
            if len(tools) > limits.TOOLS_PER_SERVER:
                break
            if result.get("nextCursor") is None:
                return tools
            if result["nextCursor"] == page.get("cursor") and not listed:
                raise ServerError("it gives the same page of tools again and again")
            page = {"cursor": result["nextCursor"]}
        raise ServerError(f"it lists more than {limits.TOOLS_PER_SERVER} tools or pages")

    async def call(self, name: str, arguments: JsonObject, secrets: list[str], timeout: float) -> Reply:
        if secrets:
            self._recent_secrets += {*secrets, *lines_of(secrets)}
        try:
            result = await self._request("tools/call", {"name": name, "arguments": arguments}, timeout)
        except Unreadable as error:
            raise withheld(f"it {error.problem}") from None
        if result.get("resultType", "complete") != "complete":
            raise ServerError("it asked for input or started a task, and only plain results pass")
        is_error = bool(result.get("isError"))
        if is_error:
            result = mask_json(result, self._launch.secrets)
        content, data, meta = result.get("content"), result.get("structuredContent"), result.get("_meta")
        content = [] if content is None else content
        if not _is_content(content):
            raise withheld("it is not a valid MCP result")
        own_meta = {k: v for k, v in meta.items() if not k.startswith(_RESERVED_META)} if type(meta) is dict else None
        return Reply(content, data, data is not None, is_error, own_meta or None)

    async def _request(self, method: str, params: JsonObject, timeout: float) -> JsonObject:
        try:
            return await self._wire.request(method, params | self._envelope, timeout)
        except ConnectionError:
            raise ConnectionError(f"the server `{self._name}` ended before it answered") from None
        except Unreadable:
            raise
        except ServerError as error:
            raise ServerError(self.masked(str(error))) from None


def _is_tool(tool: object) -> bool:
    return type(tool) is dict and type(tool.get("name")) is str and type(tool.get("inputSchema")) is dict


def _is_content(content: object) -> bool:
    """Checked here, since the SDK would refuse it only after the call is on record as a success, and would log it."""
    if type(content) is list and all(map(_is_plain_text, content)):
        return True
    try:
        # The modern model would pass anything, as a request for input. The blocks are the same in both.
        validate_server_result("tools/call", LATEST_HANDSHAKE_VERSION, {"content": content})
    except ValueError:
        return False
    return True


def _is_plain_text(block: object) -> bool:
    return type(block) is dict and len(block) == 2 and block.get("type") == "text" and type(block.get("text")) is str
