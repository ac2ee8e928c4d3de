"""What a person does to the store: each act is one durable transaction, on record with who did it."""

from collections.abc import Callable

from leastwise.core.caller import Caller
from leastwise.core.values import JsonObject
from leastwise.store import chain, standing_rows
from leastwise.store.database import Database, Transaction
from leastwise.store.entries import encoded

type Actor = Caller | str

_LONGEST_TEXT = 1000


def record(transaction: Transaction, event: str, by: Actor, **about: object) -> None:
    """The last thing that a transaction does."""
    entry: JsonObject = {"event": event, "by": name_of(by)}
    entry |= {"by_roles": by.roles} if isinstance(by, Caller) else {}
    chain.append(transaction, encoded(entry | {key: value for key, value in about.items() if value is not None}))


def name_of(by: Actor) -> str:
    return by.id if isinstance(by, Caller) else one_line(by, "`by`")


def one_line(text: object, what: str) -> str:
    if not isinstance(text, str) or not text.strip() or len(text) > _LONGEST_TEXT or not text.isprintable():
        raise ValueError(f"{what} must be one line of text, of up to {_LONGEST_TEXT} characters.")
    return text


def change_standing[T](database: Database, lock: str, change: Callable[[Transaction], T]) -> T:
    """Change suspensions or grants. When this returns, every process's next call goes by it."""

    def counted(transaction: Transaction) -> T:
        transaction.lock([lock])
        standing_rows.count_change(transaction)
        return change(transaction)

    value = database.write(counted, durable=True)
    database.announce_change()
    return value
