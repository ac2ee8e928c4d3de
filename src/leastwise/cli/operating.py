"""What the operator's commands share: who is acting, and making sure that it is on the right store."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from leastwise.cli.options import Options, UsageError, open_database, operator, policy_file
from leastwise.cli.output import warn
from leastwise.core.values import printable
from leastwise.store.database import Database, StoreError
from leastwise.store.operations import one_line

_ELSEWHERE = "If the agents use another, name it with --state."


def checked_by(check: Callable[[str], object]) -> Callable[[str], str]:
    """An argument's type. What the library would refuse to read is then a mistake of usage."""

    def checked(text: str) -> str:
        try:
            check(text)
        except ValueError as error:
            raise ArgumentTypeError(printable(str(error))) from None
        return text

    return checked


reason_text = checked_by(lambda text: one_line(text, "A reason"))
name_text = checked_by(lambda text: one_line(text, "A name"))


def add_actor(parser: ArgumentParser) -> None:
    about = "who does this, for the audit record; default: your login name"
    parser.add_argument("--by", type=name_text, metavar="NAME", help=about)


def actor_of(options: Options) -> str:
    name: str = options.by or operator()
    return name


@contextmanager
def open_store(options: Options) -> Iterator[Database]:
    """In the wrong folder, a new and empty store would make every command seem to have worked."""
    with open_database(options) as database:
        if not os.path.isfile(policy_file(options)):
            if database.is_surely_absent():
                raise UsageError(
                    f"There is no policy at {options.policy} and no state store at {database.name}. "
                    "Run this in the policy's folder, or give --policy or --state."
                )
            with database.snapshot():
                pass  # Unlike a read or a write, this refuses a database in which nothing was ever stored.
        yield database


def has_store(database: Database) -> bool:
    """Reading would create it, so ask this first."""
    if is_blank := database.is_blank():
        warn(f"There is no state store at {database.name} yet. {_ELSEWHERE}")
    return not is_blank


@contextmanager
def open_existing_store(options: Options) -> Iterator[Database]:
    with open_store(options) as database:
        if database.is_blank():
            raise StoreError(f"There is no state store at {database.name}, so nothing was changed. {_ELSEWHERE}")
        yield database


@contextmanager
def open_or_create_store(options: Options) -> Iterator[Database]:
    with open_store(options) as database:
        is_new = database.is_blank()
        yield database
        if is_new:
            warn(f"This made a new state store at {database.name}. {_ELSEWHERE}")
