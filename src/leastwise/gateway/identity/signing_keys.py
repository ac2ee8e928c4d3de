"""An identity provider's public keys: when to fetch them, and how long to trust them."""

import asyncio
import logging

from jwt import PyJWK

from leastwise.core.times import HOUR, MINUTE, SECOND
from leastwise.gateway.identity.bearer_types import BadToken, CannotVerify
from leastwise.gateway.identity.claims import quoted
from leastwise.gateway.identity.key_fetching import fetch_keys
from leastwise.store.database import now

# The ages of the keys. Between the first two they are fetched in the background, so under steady use nobody waits.
_REFRESHED = 4 * MINUTE
_TRUSTED = 5 * MINUTE
_TRUSTED_IN_AN_OUTAGE = HOUR
# After a fetch that failed or was made for an unknown key, so that strangers cannot make us flood the provider.
_PAUSE = 10 * SECOND

_log = logging.getLogger("leastwise")


class SigningKeys:
    def __init__(self, issuer: str, jwks: str | None) -> None:
        self._issuer, self._jwks = issuer, jwks
        self._keys: dict[str | None, PyJWK] = {}
        self._fetched_at = self._paused_at = 0
        self._failure: str | None = None
        self._fetch: asyncio.Task[None] | None = None

    async def named(self, key_id: str | None) -> PyJWK:
        is_fresh = _age(self._fetched_at) < _REFRESHED
        if is_fresh and (key := self._keys.get(key_id)):
            return key
        fetch = self._running_fetch(then_pause=is_fresh)
        if fetch and not self._trusted(key_id):
            await asyncio.wait([fetch])  # Unlike a plain await, this leaves it running if our request is cancelled.
        if key := self._trusted(key_id):
            return key
        if self._failure or _age(self._fetched_at) >= _TRUSTED:
            raise CannotVerify(self._failure or "the fetch of the provider's keys was stopped")
        raise BadToken(f"the provider has no signing key with the JWT's `kid` {quoted(key_id)}")

    def _trusted(self, key_id: str | None) -> PyJWK | None:
        oldest = _TRUSTED_IN_AN_OUTAGE if self._failure else _TRUSTED
        return self._keys.get(key_id) if _age(self._fetched_at) < oldest else None

    def _running_fetch(self, *, then_pause: bool) -> asyncio.Task[None] | None:
        if self._fetch is None or self._fetch.done():
            is_paused = _age(self._paused_at) < _PAUSE
            self._fetch = None if is_paused else asyncio.create_task(self._refresh(then_pause))
        return self._fetch

    async def _refresh(self, then_pause: bool) -> None:
        try:
            self._keys = await fetch_keys(self._issuer, self._jwks)
            self._fetched_at, self._failure = now(), None
        except CannotVerify as error:
            self._failure = f"cannot fetch the keys of {self._issuer}: {error}"
            _log.warning("%s", self._failure)
        finally:
            if then_pause or self._failure:
                self._paused_at = now()

    async def aclose(self) -> None:
        if fetch := self._fetch:
            fetch.cancel()
            await asyncio.wait([fetch])


def _age(moment: int) -> int:
    """A clock that was set back must not keep keys young."""
    return abs(now() - moment)
