"""Sign what we hand to a client and expect back. The key is the store's, so any replica can check it."""

import hmac

from leastwise.core.canonical import canonical
from leastwise.store.database import Database
from leastwise.store.schema import digest_key


class Seals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._key: bytes | None = None

    async def seal(self, purpose: str, *covered: object) -> str:
        if self._key is None:
            self._key = hmac.digest(await self._database.aread(digest_key), b"seals", "sha256")
        return hmac.digest(self._key, canonical([purpose, *covered]).encode(), "sha256").hex()

    async def fits(self, seal: str, purpose: str, *covered: object) -> bool:
        return seal.isascii() and hmac.compare_digest(seal, await self.seal(purpose, *covered))
