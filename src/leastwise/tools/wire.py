"""MCP's stdio framing over asyncio streams, for the SDK's dispatcher to read and write.

The SDK's own stdio transports set no limit on a line and hand each one through a thread or a queue.
"""

import asyncio
import json
import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from typing import Any, NamedTuple, Self

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import (
    INVALID_REQUEST,
    PARSE_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    RequestId,
    jsonrpc_message_adapter,
)
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from leastwise.core import limits

_TURNS_WAITED = 16
_LINES_PER_TURN = 64
_ENDS_KEPT = 512
_ID = rb'"id"\s*:\s*(-?[0-9]{1,18}|"[ !#-\[\]-~]{0,200}")\s*'
_SCALAR_MEMBER = rb'"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*'
# The Python SDK writes the id before the payload, and the TypeScript SDK after it.
_ID_FIRST = re.compile(rb"\A\s*\{\s*(?:" + _SCALAR_MEMBER + rb",\s*)*" + _ID + rb",")
_ID_LAST = re.compile(rb",\s*" + _ID + rb"(?:,\s*" + _SCALAR_MEMBER + rb")*\}\s*\Z")


class Line(NamedTuple):
    data: bytes
    """The whole line or, if it is too long, its two ends."""
    too_long: bool


async def read_line(reader: asyncio.StreamReader) -> Line | None:
    """The next line, or None at the end. One past the reader's limit is passed over without being held."""
    ends = b""
    while True:
        try:
            data = await reader.readuntil()
        except asyncio.LimitOverrunError as overrun:
            chunk = await reader.readexactly(overrun.consumed)
            ends = (ends or chunk)[:_ENDS_KEPT] + chunk[-_ENDS_KEPT:]
            continue
        except asyncio.IncompleteReadError as end:
            data = end.partial
        except ConnectionError:
            return None
        if ends:
            return Line(ends + data[-_ENDS_KEPT:], True)
        return Line(data, False) if data else None


class Wire(ABC):
    """Both of the SDK's streams. Whoever opened the pipes closes them."""

    limit: int

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._loop = asyncio.get_running_loop()
        self._unsent: list[bytes] = []
        self._lines_read = 0

    @property
    @abstractmethod
    def open_requests(self) -> int: ...

    @abstractmethod
    def parse(self, line: bytes) -> Any: ...

    @abstractmethod
    async def unreadable(
        self, line: bytes, request_id: RequestId | None, problem: str, code: int
    ) -> SessionMessage | None:
        """Deal with a line that is no message. What this returns is received in its place."""

    @abstractmethod
    async def ended(self) -> None: ...

    async def __anext__(self) -> SessionMessage:
        while line := await self._next_line():
            data, problem, code = line.data.removeprefix(BOM_UTF8), "is not a JSON-RPC message", INVALID_REQUEST
            try:
                if line.too_long:
                    problem = f"is over the limit of {self.limit // limits.MIB} MiB"
                elif (message := as_message(self.parse(data))) is not None:
                    return SessionMessage(message)
            except ValueError, RecursionError:
                problem, code = "is not JSON, or is nested too deep", PARSE_ERROR
            if data.strip() and (substitute := await self.unreadable(data, _id_in(data), problem, code)):
                return substitute
        await self.ended()
        raise StopAsyncIteration

    async def _next_line(self) -> Line | None:
        """Reading what has already arrived never waits, so a flood of lines would keep the loop to itself."""
        self._lines_read += 1
        if not self._lines_read % _LINES_PER_TURN:
            await asyncio.sleep(0)
        return await read_line(self._reader)

    async def receive(self) -> SessionMessage:
        try:
            return await self.__anext__()
        except StopAsyncIteration:
            raise anyio.EndOfStream from None

    async def send(self, item: SessionMessage) -> None:
        """It never waits: the SDK starts a request's clock only once the request is sent."""
        if self._writer.is_closing():
            raise anyio.BrokenResourceError
        try:
            text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        except PydanticSerializationError:
            # An error that echoes half a surrogate pair must not take the connection down.
            text = json.dumps(item.message.model_dump(by_alias=True, exclude_unset=True))
        self.write(text.encode())

    def write(self, line: bytes) -> None:
        """Each write wakes the other process, so under load a line waits a few turns of the loop for company."""
        self._unsent += line, b"\n"
        if len(self._unsent) == 2:
            self._flush_after(_TURNS_WAITED if self.open_requests > 1 else 0)

    def _flush_after(self, turns: int) -> None:
        if turns:
            self._loop.call_soon(self._flush_after, turns - 1)
        else:
            self._flush()

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and not self._writer.is_closing():
            self._writer.write(b"".join(unsent))

    @property
    def backlog(self) -> int:
        """How many bytes were sent that the other side has not yet taken."""
        return 0 if self._writer.is_closing() else self._writer.transport.get_write_buffer_size()

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._flush()

    async def aclose(self) -> None:
        self._flush()


def as_message(parsed: Any) -> JSONRPCMessage | None:
    try:
        message = jsonrpc_message_adapter.validate_python(parsed, by_name=False)
    except ValidationError:
        return None
    if "method" in parsed and ("result" in parsed or "error" in parsed):
        return None  # One reader would take it for a request, and another for a response.
    # The SDK takes a request with an id of the wrong type for a notification, and never answers it.
    return None if type(message) is JSONRPCNotification and "id" in parsed else message


def error_message(request_id: RequestId | None, code: int, text: str) -> SessionMessage:
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=text)))


def _id_in(line: bytes) -> RequestId | None:
    """The id of a message that could not be read, so that whoever waits on it hears at once."""
    found = _ID_FIRST.match(line[:_ENDS_KEPT]) or _ID_LAST.search(line[-_ENDS_KEPT:])
    if found is None:
        return None
    return found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1])
