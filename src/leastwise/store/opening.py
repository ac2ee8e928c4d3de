"""From the `state` that a user gives to the database behind it."""

import os
from pathlib import Path

from leastwise.store.database import Database
from leastwise.store.sqlite import SQLite
from leastwise.store.state_file import state_path

State = str | os.PathLike[str] | None


def database_for(policy_file: Path, state: State) -> Database:
    """Raises ValueError for a state that cannot be one. Nothing is opened yet."""
    return SQLite(state_path(policy_file, state))
