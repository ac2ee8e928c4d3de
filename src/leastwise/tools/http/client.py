"""Send a request, and follow redirects as far as they stay on its origin.

It is on httpcore alone, which keeps no cookies for the next caller, reads no proxy settings and inflates nothing.
"""

import asyncio
from dataclasses import replace
from string import punctuation
from time import monotonic
from urllib.parse import quote, urljoin, urlsplit

import httpcore2
import httpx2

from leastwise.core import limits
from leastwise.core.addresses import DEFAULT_PORTS
from leastwise.core.outcomes import SERVER_DOWN, Stop, withheld
from leastwise.tools.http.network import KEEP_ALIVE_SECONDS, Network, trusted_certificates
from leastwise.tools.http.request import Request

_MOST_CONNECTIONS = 100
_REDIRECTS = (301, 302, 303, 307, 308)
_SENT_AGAIN = (307, 308)
_SEE_OTHER = 303


class Client:
    """It runs on the guard's event loop only."""

    def __init__(self, *, private: bool, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._network = Network(private=private)
        self._pool: httpcore2.AsyncConnectionPool | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._users = 0
        self._used_at = 0.0

    async def fetch(self, request: Request) -> httpx2.Response:
        """Raises Stop, or ConnectionError if the server may have acted."""
        self._users += 1
        try:
            return await self._following(request)
        finally:
            self._users -= 1
            self._used_at = monotonic()

    async def _following(self, request: Request) -> httpx2.Response:
        for hop in range(limits.REDIRECTS + 1):
            try:
                response = await self._send(request)
            except (httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.TimeoutException) as error:
                cause = f"the request to {urlsplit(request.url).netloc} failed: {str(error) or type(error).__name__}"
                if hop or not isinstance(error, httpcore2.ConnectError | httpcore2.ConnectTimeout):
                    raise ConnectionError(cause) from None
                raise Stop("tool_failed", SERVER_DOWN, cause) from None
            if response.status_code not in _REDIRECTS or "location" not in response.headers:
                return response
            request = _redirected(request, response)
        raise withheld(f"its server redirected it more than {limits.REDIRECTS} times")

    async def _send(self, request: Request) -> httpx2.Response:
        url = urlsplit(request.url)
        headers = {"host": url.netloc, "accept-encoding": "identity", **request.headers}
        if request.body is None and request.method not in ("GET", "HEAD"):
            headers["content-length"] = "0"
        target = f"{url.path or '/'}{'?' * bool(url.query)}{url.query}"
        place = httpcore2.URL(scheme=url.scheme, host=url.hostname or "", port=url.port, target=target)
        body = bytearray()
        async with self._open_pool().stream(
            request.method, place, headers=list(headers.items()), content=request.body
        ) as response:
            async for chunk in response.aiter_stream():
                body += chunk
                if len(body) > self._most_bytes:
                    raise withheld(f"it is over the limit of {self._most_bytes:,} bytes")
        received = httpx2.Headers(response.headers)
        if received.pop("content-encoding", "identity").lower() != "identity" and body:
            raise withheld("its server compressed it, though it was asked not to")
        return httpx2.Response(response.status, headers=received, content=bytes(body))

    def _open_pool(self) -> httpcore2.AsyncConnectionPool:
        if self._pool is None:
            self._pool = httpcore2.AsyncConnectionPool(
                ssl_context=trusted_certificates(),
                max_connections=_MOST_CONNECTIONS,
                keepalive_expiry=KEEP_ALIVE_SECONDS,
                network_backend=self._network,
            )
            self._keeper = asyncio.create_task(self._close_once_idle(self._pool))
        return self._pool

    async def _close_once_idle(self, pool: httpcore2.AsyncConnectionPool) -> None:
        try:
            while self._users or monotonic() < self._used_at + KEEP_ALIVE_SECONDS:  # noqa: ASYNC110
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
        finally:
            self._pool = None
            await pool.aclose()


def _redirected(request: Request, response: httpx2.Response) -> Request:
    try:
        url = urljoin(request.url, quote(response.headers["location"], safe=punctuation))
        stays = _origin(url) == _origin(request.url)
    except ValueError:
        stays = False
    if not stays:
        raise withheld("its server redirected it to another origin, where the request was not sent")
    if response.status_code in _SENT_AGAIN or request.method in ("GET", "HEAD"):
        return replace(request, url=url)
    if response.status_code != _SEE_OTHER:
        # Servers say this both of a write that is done and of one that belongs elsewhere.
        raise ConnectionError(
            f"its server answered {request.method} with the redirect {response.status_code}: check `url`"
        )
    return Request("GET", url, {name: it for name, it in request.headers.items() if name != "content-type"}, None)


def _origin(url: str) -> tuple[object, ...]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or DEFAULT_PORTS.get(parts.scheme), parts.username
