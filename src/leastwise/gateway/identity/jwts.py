"""Check a JWT from the policy's identity provider."""

from typing import NamedTuple

import jwt

from leastwise.core.times import SECOND
from leastwise.core.values import JsonObject, printable, shorten
from leastwise.gateway.identity.bearer_types import BadToken, Bearer
from leastwise.gateway.identity.claims import bearer_from, quoted
from leastwise.gateway.identity.remembered import Remembered
from leastwise.gateway.identity.signing_keys import SigningKeys
from leastwise.policy.identity import Identity
from leastwise.store.database import now
from leastwise.store.token_rows import digest_of

LEEWAY_SECONDS = 10


class _Seen(NamedTuple):
    key_id: str | None
    key: jwt.PyJWK
    bearer: Bearer


class Jwts:
    def __init__(self, identity: Identity, keys: SigningKeys) -> None:
        self.identity = identity
        self._keys = keys
        self._seen: Remembered[_Seen] = Remembered()

    async def bearer(self, token: str) -> Bearer:
        digest = digest_of(token)
        seen = self._seen.get(digest)
        if seen and now() >= seen.bearer.expires * SECOND:
            raise BadToken("the JWT has expired")
        key_id = seen.key_id if seen else self._key_id(token)
        key = await self._keys.named(key_id)
        # Each fetch makes new key objects, so a token is trusted no longer than the keys that it was checked with.
        if seen is None or seen.key is not key:
            bearer = self._verified(token, key)
            seen = _Seen(key_id, key, seen.bearer if seen else bearer)
            self._seen.keep(digest, seen)
        return seen.bearer

    def _key_id(self, token: str) -> str | None:
        """Nothing is verified yet. This only spares the provider a fetch for a token that no key could save."""
        try:
            parts = jwt.decode_complete(token, options={"verify_signature": False})
        except jwt.PyJWTError:
            raise BadToken("the token is neither one of ours nor a well-formed JWT") from None
        header: JsonObject = parts["header"]
        if header.get("alg") not in self.identity.algorithms:
            raise BadToken(f"the JWT's algorithm {quoted(header.get('alg'))} is not allowed")
        if (issuer := parts["payload"].get("iss")) != self.identity.issuer:
            raise BadToken(f"the JWT's issuer is {quoted(issuer)}, not {quoted(self.identity.issuer)}")
        return header.get("kid")

    def _verified(self, token: str, key: jwt.PyJWK) -> Bearer:
        identity = self.identity
        try:
            claims = jwt.decode(
                token,
                key,
                algorithms=identity.algorithms,
                issuer=identity.issuer,
                audience=identity.audience,
                leeway=LEEWAY_SECONDS,
                # `iat` limits nothing, and checking it would refuse fresh tokens when our clock is behind.
                options={"require": ["exp"], "verify_iat": False, "enforce_minimum_key_length": True},
            )
            return bearer_from(claims, identity.claims, float(int(claims["exp"]) + LEEWAY_SECONDS))
        except jwt.ExpiredSignatureError:
            raise BadToken("the JWT has expired") from None
        except (jwt.PyJWTError, OverflowError, RecursionError) as error:
            raise BadToken(f"the JWT was refused: {printable(shorten(str(error), 200))}") from None
