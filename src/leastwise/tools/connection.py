"""One MCP connection to a server. The SDK speaks the protocol; replies stay plain dicts.

It declares no client capability, so the server cannot ask for roots, sampling or input from the user.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mcp_types
import pydantic_core
from mcp import ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.message import SessionMessage

from leastwise.core import limits
from leastwise.core.masking import mask_json, mask_text
from leastwise.core.outcomes import Reply, withheld
from leastwise.core.values import JsonObject, printable, shorten
from leastwise.tools.callee import too_slow
from leastwise.tools.launch import Launch
from leastwise.tools.process import started
from leastwise.tools.wire import Wire, error_message, read_line

logger = logging.getLogger("leastwise.servers")

_CLIENT = mcp_types.Implementation(name="leastwise", version=version("leastwise"))
_RESERVED_META = ("leastwise", "io.modelcontextprotocol/")

# Our own code, outside JSON-RPC's reserved range, for a reply that arrived but could not be read.
_UNREADABLE = -31001


class ServerError(Exception):
    """A server answered with an error, or with nonsense."""


class _FromServer(Wire):
    limit = limits.RESULT_BYTES

    def __init__(self, process: asyncio.subprocess.Process, over: asyncio.Event, log: Callable[[bytes], None]) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        super().__init__(process.stdout, process.stdin)
        self._over = over
        self._log = log
        self.problems: set[str] = set()

    def parse(self, line: bytes) -> object:
        return pydantic_core.from_json(line)

    async def unreadable(self, line: bytes, request_id: Any, problem: str, code: int) -> SessionMessage | None:
        if request_id is None:
            # What looks like a broken message may hold a result, which no log should.
            self._log(f"(a line that {problem})".encode() if line.lstrip().startswith(b"{") else line)
            return None
        self.problems.add(problem)
        return error_message(request_id, _UNREADABLE, problem)

    async def ended(self) -> None:
        self._over.set()


class Connection:
    def __init__(self, name: str, launch: Launch) -> None:
        self._name = name
        self._launch = launch
        self._envelope: JsonObject = {}
        self._recent_secrets: deque[str] = deque(maxlen=256)
        self.last_words: deque[str] = deque(maxlen=3)
        self.over = asyncio.Event()
        self.tools_changed = False

    async def serve(self, folder: Path, on_ready: Callable[[], object]) -> None:
        """Run the server until it ends or this is cancelled."""
        async with started(self._launch, folder) as process:
            logging_errors = asyncio.create_task(self._log_errors(process))
            self._wire = _FromServer(process, self.over, self._log)
            self._dispatcher: JSONRPCDispatcher[Any] = JSONRPCDispatcher(self._wire, self._wire)
            session = ClientSession(dispatcher=self._dispatcher, client_info=_CLIENT, message_handler=self._notice)
            try:
                async with session:
                    await self._greet(session)
                    on_ready()
                    await self.over.wait()
            finally:
                if self.over.is_set():
                    await asyncio.wait([logging_errors], timeout=0.2)
                self.over.set()

    async def _greet(self, session: ClientSession) -> None:
        try:
            await session.discover()
        except (MCPError, RuntimeError, ValueError):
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

    async def _notice(self, message: object) -> None:
        if isinstance(message, mcp_types.ToolListChangedNotification):
            self.tools_changed = True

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
            for tool in result.get("tools") or ():
                if _is_tool(tool) and tools.setdefault(tool["name"], tool) != tool:
                    raise ServerError(f"it lists two different tools as `{shorten(tool['name'])}`")
            if len(tools) > limits.TOOLS_PER_SERVER:
                break
            if result.get("nextCursor") is None:
                return tools
            page = {"cursor": result["nextCursor"]}
        raise ServerError(f"it lists more than {limits.TOOLS_PER_SERVER} tools or pages")

    async def call(self, name: str, arguments: JsonObject, secrets: list[str], timeout: float) -> Reply:
        self._recent_secrets += secrets
        result = await self._request("tools/call", {"name": name, "arguments": arguments}, timeout)
        if result.get("resultType", "complete") != "complete":
            raise ServerError("it asked for input or started a task, and only plain results pass")
        is_error = bool(result.get("isError"))
        if is_error:
            result = mask_json(result, self._launch.secrets)
        content, data, meta = result.get("content", []), result.get("structuredContent"), result.get("_meta")
        if not isinstance(content, list) or not all(map(_is_block, content)):
            raise withheld("it is not a valid MCP result")
        own_meta = {k: v for k, v in meta.items() if not k.startswith(_RESERVED_META)} if type(meta) is dict else None
        return Reply(content, data, data is not None, is_error, own_meta or None)

    async def _request(self, method: str, params: JsonObject, timeout: float) -> JsonObject:
        try:
            return await self._dispatcher.send_raw_request(method, params | self._envelope, {"timeout": timeout})
        except RequestTimeoutError:
            raise too_slow(timeout) from None
        except ConnectionClosedError:
            raise ConnectionError(f"the server `{self._name}` ended before it answered") from None
        except MCPError as error:
            if error.code == _UNREADABLE and error.message in self._wire.problems:
                raise withheld(f"it {error.message}") from None
            raise ServerError(self.masked(f"{error.message} (code {error.code})")) from None


def _is_tool(tool: object) -> bool:
    return type(tool) is dict and type(tool.get("name")) is str and type(tool.get("inputSchema")) is dict


def _is_block(block: object) -> bool:
    if type(block) is not dict or type(block.get("type")) is not str:
        return False
    return block["type"] != "text" or type(block.get("text")) is str
