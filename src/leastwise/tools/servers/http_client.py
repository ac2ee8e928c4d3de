"""The HTTP client under the SDK's transport. It adds limits, and tells apart failures that the SDK would not."""

from contextvars import ContextVar
from typing import Any

import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID

from leastwise.core import limits
from leastwise.policy.urls import is_loopback
from leastwise.tools.http.network import KEEP_ALIVE_SECONDS, trusted_certificates
from leastwise.tools.launch import secrets_in_header
from leastwise.tools.servers.exchange import Listener

PATIENCE: ContextVar[float | None] = ContextVar("patience", default=None)
"""How long the reply to the message being sent may stay silent. The SDK posts each in its sender's context."""

_CONNECT_SECONDS = 10.0
_GOODBYE_SECONDS = 2.0
# The protocol says 404. Servers that follow the TypeScript SDK's examples say 400.
_NO_SUCH_SESSION = (400, 404)
_NOT_AUTHORIZED = (401, 403)


class BadStatus(httpx2.RequestError):
    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip())
        self.status = status


class TooLarge(httpx2.RequestError):
    pass


class HttpClient(httpx2.AsyncClient):
    """Its own failures are a `RequestError`, for which the SDK fails one request and passes on the cause."""

    def __init__(self, url: str, headers: dict[str, str], auth: httpx2.Auth | None, listener: Listener) -> None:
        super().__init__(
            headers=headers,
            auth=auth,
            verify=trusted_certificates(),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=KEEP_ALIVE_SECONDS),
            trust_env=not is_loopback(url),  # A proxy would read what was never meant to leave this machine.
            event_hooks={"request": [self._note_token]},
        )
        self._listener = listener
        self._token = ""
        self._has_listened = False

    async def _note_token(self, request: httpx2.Request) -> None:
        if (token := request.headers.get("authorization", "")) != self._token:
            self._token = token
            self._listener.note_secrets(secrets_in_header(token))

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        patience = {"POST": PATIENCE.get(), "DELETE": _GOODBYE_SECONDS}.get(request.method)
        connect = min(patience or _CONNECT_SECONDS, _CONNECT_SECONDS)
        request.extensions["timeout"] = httpx2.Timeout(patience, connect=connect).as_dict()
        response = await super().send(request, **options)
        status = response.status_code
        self._watch_session(request, status)
        if response.is_success and response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            return response
        response = await _read_within_limit(response)
        is_mcp = b'"jsonrpc"' in response.content and status not in _NOT_AUTHORIZED
        if request.method == "POST" and response.is_error and not is_mcp:
            raise BadStatus(status)
        return response

    def _watch_session(self, request: httpx2.Request, status: int) -> None:
        if MCP_SESSION_ID not in request.headers:
            return
        # A server that has no stream to listen to may say so with the same status.
        if status in _NO_SUCH_SESSION and (request.method == "POST" or self._has_listened):
            self._listener.over.set()
        elif request.method == "GET" and status == httpx2.codes.OK:
            if self._has_listened:
                self._listener.note_change()  # One may have come while the stream was down.
            self._has_listened = True


async def _read_within_limit(response: httpx2.Response) -> httpx2.Response:
    """The SDK limits the size of an event, but reads any other body whole."""
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > limits.RESULT_BYTES:
                raise TooLarge("the response is too large")
    finally:
        await response.aclose()
    headers = [(name, value) for name, value in response.headers.raw if name.lower() != b"content-encoding"]
    whole = httpx2.Response(response.status_code, headers=headers, content=bytes(body), request=response.request)
    whole.next_request = response.next_request
    return whole
