"""Messages that one replica leaves for another."""

from leastwise.core.times import SECOND
from leastwise.store.database import Reading, now

_KEPT = 60 * SECOND
_KEYS_PER_QUERY = 500


def leave(key: str, text: str, database: Reading) -> None:
    database.execute("DELETE FROM forwarded WHERE at < ?", (now() - _KEPT,))
    database.execute("INSERT INTO forwarded VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (key, now(), text))


def left_for(keys: list[str], database: Reading) -> dict[str, str]:
    found: dict[str, str] = {}
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        some = keys[start : start + _KEYS_PER_QUERY]
        query = f"SELECT id, body FROM forwarded WHERE at >= ? AND id IN ({', '.join('?' * len(some))})"
        found |= dict(iter(database.execute(query, (now() - _KEPT, *some))))
    return found


def remove(keys: list[str], database: Reading) -> None:
    for key in keys:
        database.execute("DELETE FROM forwarded WHERE id = ?", (key,))
