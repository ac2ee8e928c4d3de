"""Clients of `leastwise serve`: the official one, and one that sends whatever lines it is given."""

import json
import os
import queue
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

import mcp
from anyio.from_thread import start_blocking_portal

from tests.support.project import LEASTWISE
from tests.support.waiting import PATIENCE

ERAS = ("legacy", "modern")
VERSIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
USER = ("--as", "c1", "--role", "user")


def serve_command(project, who=USER):
    return [*LEASTWISE, "serve", "--policy", str(project.policy), *project.state_words, *who]


def code_of(result):
    """The code of a refusal or a failure, or None. It takes the SDK's result or the one on the wire."""
    wire = result if isinstance(result, dict) else result.model_dump(by_alias=True)
    return wire["_meta"]["leastwise"]["code"] if wire.get("isError") else None


def text_of(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


def new_log(project):
    descriptor, name = tempfile.mkstemp(".stderr", dir=project.folder)
    os.close(descriptor)
    return Path(name)


class SdkClient:
    """`mcp.Client` for tests that are not async, so that a fixture of any scope can hold one."""

    def __init__(self, portal, client, log):
        self.client = client
        self._portal = portal
        self._log = log

    def ask(self, method, *arguments, **options):
        try:
            return self.begin(method, *arguments, **options).result()
        finally:
            assert "Traceback (most recent call last)" not in self.stderr, self.stderr

    def begin(self, method, *arguments, **options):
        """A future for one of the client's methods. Cancelling it cancels the request."""
        return self._portal.start_task_soon(partial(getattr(self.client, method), *arguments, **options))

    def within(self, context):
        """One of the client's async context managers, as a plain one."""
        return self._portal.wrap_async_context_manager(context)

    def tools(self):
        return {tool.name: tool for tool in self.ask("list_tools").tools}

    def call(self, tool, arguments=None):
        return self.ask("call_tool", tool, arguments)

    @property
    def stderr(self):
        return self._log.read_text(errors="replace")


@contextmanager
def sdk_client(project, who=USER, *, era="modern", command=None, env=None, cwd=None, **options):
    """The official client, on the project's gateway or on another `command`. `options` go to `mcp.Client`."""
    program, *arguments = map(str, command or serve_command(project, who))
    parameters = mcp.StdioServerParameters(command=program, args=arguments, env=env, cwd=cwd or project.folder)
    log, mode = new_log(project), "legacy" if era == "legacy" else "auto"
    with log.open("a") as errors, start_blocking_portal() as portal:
        transport = mcp.stdio_client(parameters, errors)
        client = mcp.Client(transport, mode=mode, read_timeout_seconds=PATIENCE, cache=None, **options)
        with portal.wrap_async_context_manager(client):
            assert client.protocol_version == VERSIONS[era]
            yield SdkClient(portal, client, log)


def request(request_id, method, *, capabilities=None, **params):
    """A request of the modern protocol, which needs no handshake."""
    envelope = {
        "io.modelcontextprotocol/protocolVersion": VERSIONS["modern"],
        "io.modelcontextprotocol/clientCapabilities": capabilities or {},
    }
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": {**params, "_meta": envelope}}


class LineClient:
    """For what the SDK will not send, and for tests of the gateway's own process."""

    def __init__(self, project, who=USER, *, env=None):
        self._log = new_log(project)
        self._ids = count(1000)
        self._lines = queue.Queue()
        with self._log.open("a") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self.process = subprocess.Popen(serve_command(project, who), env=os.environ | (env or {}), **pipes)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"(the gateway closed its output)")

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self._lines.get(timeout=PATIENCE))

    def ask(self, method, **params):
        request_id = next(self._ids)
        self.send(request(request_id, method, **params))
        reply = self.receive()
        assert reply["id"] == request_id, reply
        return reply

    def call(self, tool, arguments=None, **more):
        return self.ask("tools/call", name=tool, arguments=arguments or {}, **more)["result"]

    def shake_hands(self, capabilities):
        """Open in the legacy protocol. After this, use `send` and `receive`."""
        about = {"protocolVersion": VERSIONS["legacy"], "clientInfo": {"name": "lines", "version": "1"}}
        self.send({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": about | {"capabilities": capabilities}})
        assert "result" in self.receive()
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    @property
    def stderr(self):
        return self._log.read_text(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        assert "Traceback (most recent call last)" not in self.stderr, self.stderr
