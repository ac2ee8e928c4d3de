"""What `leastwise login` keeps. Every replica reads it, and a swap lets only one of them refresh a token."""

import json

from leastwise.core import times
from leastwise.store.database import Database, Reading, Transaction, now


class Logins:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, name: str) -> str | None:
        return await self._database.aread(lambda reading: _value(reading, name))

    async def swap(self, name: str, expected: str | None, value: str | None, seconds: int | None) -> bool:
        """Store the value, for so many seconds or for good, unless the one there is not as expected. None deletes."""

        def change(transaction: Transaction) -> bool:
            transaction.lock([f"login {name}"])
            if _value(transaction, name) != expected:
                return False
            if value is None:
                transaction.execute("DELETE FROM logins WHERE name = ?", (name,))
                return True
            ends = None if seconds is None else now() + seconds * times.SECOND
            transaction.execute(
                "INSERT INTO logins VALUES (?, 1, ?)"
                " ON CONFLICT (name) DO UPDATE SET revision = logins.revision + 1, body = excluded.body",
                (name, json.dumps({"value": value, "ends": ends})),
            )
            return True

        # A refresh token may work only once, so losing its successor would end the login.
        return await self._database.awrite(change, durable=True)


def _value(reading: Reading, name: str) -> str | None:
    row = reading.execute("SELECT body FROM logins WHERE name = ?", (name,)).fetchone()
    if row is None:
        return None
    body = json.loads(row[0])
    return str(body["value"]) if body["ends"] is None or body["ends"] > now() else None
