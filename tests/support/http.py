"""`leastwise serve --http` on loopback, and clients of it: the official one, and one that sends anything."""

import json
import os
import subprocess
from contextlib import asynccontextmanager, contextmanager
from itertools import count

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client

from leastwise import Caller
from leastwise.guard.tokens import Tokens
from leastwise.store.opening import database_for
from tests.support.clients import VERSIONS, SdkClient, new_log, request
from tests.support.project import LEASTWISE
from tests.support.waiting import PATIENCE, eventually

FORMS = {"elicitation": {"form": {}}}


class HttpGateway:
    """A context manager, on a port of the system's choosing. `words` go to the command."""

    def __init__(self, project, *words, env=None, host="127.0.0.1", program=LEASTWISE):
        self._log_file = new_log(project)
        self._database = database_for(project.policy, project.state_url)
        self._clients = []
        self.tokens = Tokens(self._database)
        command = [*program, "serve", "--http", f"{host}:0", "--policy", project.policy, *project.state_words, *words]
        with self._log_file.open("a") as errors:
            self.process = subprocess.Popen(command, env=os.environ | (env or {}), stderr=errors)
        eventually(lambda: self.logged("serving") or self.process.poll() is not None)
        assert self.process.poll() is None, self.stderr
        self.port = self.logged("serving")[0]["port"]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/mcp"

    @property
    def stderr(self):
        return self._log_file.read_text(errors="replace")

    def logged(self, event):
        lines = [json.loads(line) for line in self.stderr.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line.get("event") == event]

    def token(self, caller="c1", role="user", **options):
        return self.tokens.create(caller if isinstance(caller, Caller) else Caller(caller, [role]), **options).secret

    def plain(self, token=None, *, era="modern", capabilities=None):
        client = PlainClient(self.url, token or self.token(), era, capabilities or {})
        self._clients.append(client)
        return client

    @contextmanager
    def sdk(self, token=None, *, era="modern", **options):
        """The official client. `options` go to `mcp.Client`."""
        headers, mode = {"authorization": f"Bearer {token or self.token()}"}, "legacy" if era == "legacy" else "auto"

        @asynccontextmanager
        async def transport():
            async with (
                httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http,
                streamable_http_client(self.url, http_client=http, max_sse_event_size=None) as streams,
            ):
                yield streams

        with start_blocking_portal() as portal:
            client = mcp.Client(transport(), mode=mode, read_timeout_seconds=PATIENCE, cache=None, **options)
            with portal.wrap_async_context_manager(client):
                assert client.protocol_version == VERSIONS[era]
                yield SdkClient(portal, client, self._log_file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.http.close()
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._database.close()
        assert "Traceback (most recent call last)" not in self.stderr, self.stderr


class PlainClient:
    """Set `url` to go on at another replica."""

    def __init__(self, url, token, era, capabilities):
        self.url, self._era, self._capabilities = url, era, capabilities
        self._ids = count(1)
        self.headers = {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
        self.http = httpx2.Client(timeout=PATIENCE, trust_env=False, verify=False)
        if era == "legacy":
            about = {"protocolVersion": VERSIONS[era], "clientInfo": {"name": "plain", "version": "1"}}
            greeting = self.post(self.message("initialize", capabilities=capabilities, **about))
            self.headers["mcp-session-id"] = greeting.headers["mcp-session-id"]
            assert self.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
        self.headers["mcp-protocol-version"] = VERSIONS[era]

    def message(self, method, meta=None, **params):
        if self._era == "modern":
            message = request(next(self._ids), method, capabilities=self._capabilities, **params)
        else:
            message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        if meta:
            message["params"]["_meta"] = message["params"].get("_meta", {}) | meta
        return message

    def _built(self, message, headers):
        """A header that is given as None is left out."""
        usual = {"content-type": "application/json"}
        if isinstance(message, dict) and self._era == "modern":
            usual |= {"mcp-method": message.get("method"), "mcp-name": message.get("params", {}).get("name")}
        headers = {name: it for name, it in (self.headers | usual | (headers or {})).items() if it is not None}
        body = json.dumps(message) if isinstance(message, dict | list) else message
        return self.http.build_request("GET" if body is None else "POST", self.url, content=body, headers=headers)

    def post(self, message, headers=None):
        return self.http.send(self._built(message, headers))

    @contextmanager
    def stream(self, message):
        """The messages that answer this one, or with None those of a GET. Leaving closes the connection."""
        response = self.http.send(self._built(message, None), stream=True)
        try:
            yield messages_in(response)
        finally:
            response.close()

    def ask(self, method, **params):
        return list(messages_in(self.post(self.message(method, **params))))[-1]

    def call(self, tool, arguments=None, **more):
        return self.ask("tools/call", name=tool, arguments=arguments or {}, **more)["result"]

    def tools(self):
        return [tool["name"] for tool in self.ask("tools/list")["result"]["tools"]]


def messages_in(response):
    if response.headers["content-type"] == "application/json":
        yield json.loads(response.read())
    else:
        yield from (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))
