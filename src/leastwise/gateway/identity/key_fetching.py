"""Fetch an identity provider's public keys. Only the policy and the provider say from where, never a token."""

import asyncio
import json
from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
from jwt import PyJWK, PyJWTError

from leastwise.core.values import JsonObject, printable, shorten
from leastwise.gateway.identity.bearer_types import CannotVerify
from leastwise.gateway.identity.claims import quoted
from leastwise.policy.urls import is_loopback, url_problem

FETCH_SECONDS = 5.0
_DOCUMENT_BYTES = 512 * 1024
# Uncompressed, so that the bytes which are counted are the bytes which are parsed.
_HEADERS = {"accept": "application/json", "accept-encoding": "identity", "user-agent": "leastwise"}


class _NoDocument(CannotVerify):
    """The server answered, but with something else."""


async def fetch_keys(issuer: str, jwks: str | None) -> dict[str | None, PyJWK]:
    """By their ids. A lone key also serves tokens that name none. Every failure is a `CannotVerify`."""
    try:
        async with asyncio.timeout(FETCH_SECONDS):
            url = jwks or await _discover(issuer)
            entries = (await _document(url)).get("keys")
    except CannotVerify:
        raise
    except TimeoutError:
        raise CannotVerify(f"no answer within {FETCH_SECONDS:g} seconds") from None
    except Exception as error:
        raise CannotVerify(f"{type(error).__name__}: {printable(shorten(str(error), 200))}") from error
    if not isinstance(entries, list):
        raise CannotVerify(f"{url} is not a JWK set")
    keys = [key for entry in entries if (key := _signing_key(entry))]
    by_id: dict[str | None, PyJWK] = {key.key_id: key for key in keys if isinstance(key.key_id, str)}
    return by_id | {None: keys[0]} if len(keys) == 1 else by_id


def _signing_key(entry: object) -> PyJWK | None:
    """One odd entry must not spoil the rest. A secret that was published (`k` or `d`) proves nothing."""
    if isinstance(entry, dict) and entry.get("use", "sig") == "sig" and entry.keys().isdisjoint(("k", "d")):
        with suppress(PyJWTError, LookupError, TypeError, ValueError):
            return PyJWK(entry) if "verify" in entry.get("key_ops", ["verify"]) else None
    return None


async def _discover(issuer: str) -> str:
    metadata = await _metadata(issuer)
    if metadata.get("issuer") != issuer:
        raise CannotVerify(f"its metadata gives the issuer as {quoted(metadata.get('issuer'))}")
    url = metadata.get("jwks_uri")
    if not isinstance(url, str) or url_problem(url, insecure=False) or (is_loopback(url) and not is_loopback(issuer)):
        raise CannotVerify(f"its metadata's `jwks_uri` {quoted(url)} is not a plain https URL of the provider")
    return url


async def _metadata(issuer: str) -> JsonObject:
    """OpenID Connect puts the well-known part after the issuer's path, and RFC 8414 before it."""
    parts = urlsplit(issuer)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    problems = []
    for url in (
        f"{origin}{path}/.well-known/openid-configuration",
        f"{origin}/.well-known/oauth-authorization-server{path}",
    ):
        try:
            return await _document(url)
        except _NoDocument as problem:
            problems.append(str(problem))
    raise CannotVerify("; ".join(problems))


def _client_for(url: str) -> httpx2.AsyncClient:
    """It reads certificates from the disk. A proxy could not reach our loopback, but `SSL_CERT_FILE` still applies."""
    return httpx2.AsyncClient(verify=httpx2.create_ssl_context(), trust_env=not is_loopback(url), timeout=None)


async def _document(url: str) -> JsonObject:
    client = await asyncio.to_thread(_client_for, url)
    body = bytearray()
    async with client, client.stream("GET", url, headers=_HEADERS, follow_redirects=False) as response:
        if response.status_code != 200:
            raise _NoDocument(f"{url} answered with status {response.status_code}")
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > _DOCUMENT_BYTES:
                raise _NoDocument(f"{url} sent more than {_DOCUMENT_BYTES // 1024} KiB")
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(body), dict):
            return document
    raise _NoDocument(f"{url} sent no JSON object")
