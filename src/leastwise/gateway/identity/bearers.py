"""Who an HTTP request's bearer token stands for."""

from leastwise.core.values import JsonObject
from leastwise.gateway.identity.bearer_types import BadToken, Bearer, CannotVerify
from leastwise.gateway.identity.jwts import Jwts
from leastwise.gateway.identity.own_tokens import OwnTokens
from leastwise.gateway.identity.signing_keys import SigningKeys
from leastwise.policy.identity import Identity
from leastwise.store.database import Database
from leastwise.store.token_rows import PREFIX

__all__ = ["BadToken", "Bearer", "Bearers", "CannotVerify", "resource_metadata"]

TOKEN_CHARACTERS = 16 * 1024


class Bearers:
    """For one event loop. While nothing changes, a token gives the same `Bearer` object again."""

    def __init__(self, database: Database) -> None:
        self._own = OwnTokens(database)
        self._jwts: Jwts | None = None
        # Kept across reloads, so that an edit during the provider's outage locks nobody out.
        self._keys: dict[tuple[str, str | None], SigningKeys] = {}

    async def of(self, token: str, identity: Identity | None) -> Bearer:
        """Raises BadToken or CannotVerify."""
        if len(token) > TOKEN_CHARACTERS or not token.isascii():
            raise BadToken(f"the token is not ASCII text of up to {TOKEN_CHARACTERS:,} characters")
        if token.startswith(PREFIX):
            return await self._own.bearer(token)
        if identity is None:
            raise BadToken("the token is not one of ours, and the policy has no `identity`")
        return await self._jwts_under(identity).bearer(token)

    def _jwts_under(self, identity: Identity) -> Jwts:
        if self._jwts is None or (self._jwts.identity is not identity and self._jwts.identity != identity):
            source = identity.issuer, identity.jwks
            self._jwts = Jwts(identity, self._keys.setdefault(source, SigningKeys(*source)))
        self._jwts.identity = identity  # After a reload, an equal one is compared only once.
        return self._jwts

    async def aclose(self) -> None:
        for keys in list(self._keys.values()):
            await keys.aclose()


def resource_metadata(resource: str, identity: Identity | None) -> JsonObject:
    """The document of RFC 9728, which tells a client where to sign in."""
    document: JsonObject = {"resource": resource, "bearer_methods_supported": ["header"]}
    if identity is not None:
        document["authorization_servers"] = [identity.issuer]
        document |= {"scopes_supported": list(identity.scopes)} if identity.scopes else {}
    return document
