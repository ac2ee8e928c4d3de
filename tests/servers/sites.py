"""Servers on loopback: the SDK's own MCP server, behind a front that records requests and can misbehave."""

import json
import socket
import threading
from collections import defaultdict
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support.mocks import lock
from tests.support.waiting import PATIENCE, eventually

MODERN = "2026-07-28"
FORM = {"type": "object", "properties": {"name": {"type": "string"}}}


class Site:
    """An ASGI application on a port of its own, which it keeps if it is started again."""

    port = 0

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        config = uvicorn.Config(
            self, interface="asgi3", loop="asyncio", log_config=None, timeout_graceful_shutdown=0.1, ws="none"
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join(PATIENCE)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Remote(Site):
    """`front` may answer a request in the server's place. It takes the request and its message."""

    def __init__(self, era="modern", **options):
        self.era = era
        self.front = lambda request, message: None
        self.description = "Says it back."
        self.seen = []
        self.ran = []
        self.cancelled = []
        self._options = options

    @property
    def url(self):
        return f"{self.origin}/mcp"

    @property
    def call_headers(self):
        return [headers for headers, message in self.seen if message.get("method") == "tools/call"]

    def start(self):
        self._app = self._tools().streamable_http_app(**self._options)
        super().start()

    def answer_calls_with(self, response):
        self.front = lambda _, message: response if message.get("method") == "tools/call" else None

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        message = json.loads(body) if body else {}
        self.seen.append((request.headers, message))
        response = self.front(request, message)
        if response is None and self.era == "legacy" and request.headers.get("mcp-protocol-version") == MODERN:
            error = {"code": -32000, "message": "Bad Request: no valid session"}
            response = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        return await (response or self._app)(scope, again, send)

    def _tools(self):
        server, notes = MCPServer("remote"), defaultdict(list)

        @server.tool(description=self.description, structured_output=False)
        def echo(text: str = "", region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})] = ""):
            self.ran.append("echo")
            return text

        @server.tool(structured_output=False)
        def fill(size: int):
            return "x" * size

        @server.tool(structured_output=False)
        def note(text: str, ctx: Context):
            own = notes[ctx.request_context.request.headers.get("mcp-session-id")]
            own.append(text)
            return " ".join(own)

        @server.tool(structured_output=False)
        async def work(name: str, seconds: float, ctx: Context):
            self.ran.append(name)
            await ctx.report_progress(1, 2, f"{name} began")
            try:
                await anyio.sleep(seconds)
            except anyio.get_cancelled_exc_class():
                self.cancelled.append(name)
                raise
            return "done"

        @server.tool(structured_output=False)
        async def greet(ctx: Context) -> str | InputRequiredResult:
            if self.era == "legacy":
                answer = await ctx.session.elicit_form("Who?", FORM, related_request_id=ctx.request_id)
            elif ctx.input_responses:
                answer = ctx.input_responses["who"]
            else:
                form = ElicitRequest(params=ElicitRequestFormParams(message="Who?", requested_schema=FORM))
                return InputRequiredResult(input_requests={"who": form}, request_state="asked")
            return f"{answer.action} {answer.content}"

        return server


def policy_on(remote, rules=None, **entry):
    """The roles `user` and `admin` hold every tool."""
    names = ["echo", "fill", "note", "work", "greet"]
    return {
        "servers": {"crm": {"url": remote.url, **entry}},
        "tools": {name: {"server": "crm", "effect": "write", **(rules or {}).get(name, {})} for name in names},
        "roles": {"user": {"tools": names}, "admin": {"tools": names}},
    }


def guard_on(project, remote, rules=None, **entry):
    lock(project, policy_on(remote, rules, **entry))
    remote.seen.clear()
    return project.guard()
