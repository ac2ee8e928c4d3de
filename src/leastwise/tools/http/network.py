"""Connections for `http` tools. The address that is checked is the one that is dialled, so DNS cannot switch it."""

import socket
import ssl
from collections.abc import Iterable
from functools import cache, partial
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpcore2
import httpx2
from anyio import to_thread

# Below the 5 seconds after which uvicorn and Node close one, since a call that meets the close has no known outcome.
KEEP_ALIVE_SECONDS = 3.0

_CONNECT_SECONDS = 10.0
_NAT64 = ip_network("64:ff9b::/96")

type Address = IPv4Address | IPv6Address


class Network(httpcore2.AsyncNetworkBackend):
    def __init__(self, *, private: bool) -> None:
        self._private = private
        self._sockets = httpcore2.AnyIOBackend()

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        *others, last = await self._addresses(host, port)
        for address in others:
            try:
                return await self._sockets.connect_tcp(address, port, _CONNECT_SECONDS / 2)
            except httpcore2.ConnectError, httpcore2.ConnectTimeout:
                continue
        return await self._sockets.connect_tcp(last, port, _CONNECT_SECONDS)

    async def _addresses(self, host: str, port: int) -> list[str]:
        try:
            look_up = partial(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
            addresses = [str(found[4][0]) for found in await to_thread.run_sync(look_up, abandon_on_cancel=True)]
        except (OSError, UnicodeError) as error:
            raise httpcore2.ConnectError(f"{host} cannot be looked up: {error}") from None
        for address in addresses:
            if not may_dial(host, ip_address(address), private=self._private):
                remedy = "" if self._private else ": if it is meant to be on your own network, add `private: true`"
                raise httpcore2.ConnectError(f"{host} resolves to {address}, which is not public{remedy}")
        return list(dict.fromkeys(addresses))


def may_dial(host: str, address: Address, *, private: bool) -> bool:
    """An address that the policy spells out is what its author meant. A name is whatever DNS says today."""
    if _is_spelled_out(host):
        return True
    address = _unwrapped(address)
    if host == "localhost":
        return address.is_loopback
    if address.is_multicast or address.is_link_local or address.is_unspecified:
        return False
    is_local = isinstance(address, IPv6Address) and address.is_site_local
    return private or (address.is_global and not address.is_reserved and not is_local)


def _is_spelled_out(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv4Address):
        return address
    translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
    return translated or address.ipv4_mapped or address.sixtofour or address


@cache
def trusted_certificates() -> ssl.SSLContext:
    """Loading them for each connection would stop the loop for 20 ms."""
    return httpx2.create_ssl_context()
