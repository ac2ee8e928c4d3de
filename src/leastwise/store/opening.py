"""From the `state` that a user gives to the database behind it."""

import os
from pathlib import Path

from leastwise.store.database import Database
from leastwise.store.sqlite import SQLite
from leastwise.store.state_file import state_path
lazy from leastwise.store.postgres import Postgres

type State = str | os.PathLike[str] | None


def database_for(policy_file: Path, state: State) -> Database:
    """Raises ValueError for a state that cannot be one. Nothing is opened yet."""
    # With one slash too, which is what `Path` makes of a URL: as a file, it would have the password in its name.
    if state is not None and os.fspath(state).lower().startswith(("postgresql:/", "postgres:/")):
        return _postgres(os.fspath(state))
    return SQLite(state_path(policy_file, state))


def _postgres(url: str) -> Database:
    try:
        return Postgres(url)
    except ImportError as error:
        raise ValueError(
            "A PostgreSQL state needs psycopg: install Leastwise with its `postgres` extra, `leastwise[postgres]`."
        ) from error
