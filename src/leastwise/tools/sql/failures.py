"""The ways in which a database lets a call down. Its own words go to the operator, never to the model."""

from leastwise.core.outcomes import AWAITS_REVIEW, Stop

BAD_VALUE = "The database could not use one of the values: check their form and size."
BROKEN_RULE = "The database refused the change, since it would break a rule on the data, such as a duplicate."
CONFLICT = "The call clashed with another one. Try it again."


class Unavailable(Exception):
    """The database cannot be reached or reviewed. The message holds no password."""


class DatabaseDown(Stop):
    def __init__(self, database: str, reason: object) -> None:
        text = "The tool's database is not available, so the call did not run. Try again later."
        super().__init__("tool_failed", text, f"the database `{database}` is not available: {reason}")


class Overprivileged(Stop):
    def __init__(self, database: str, problem: str) -> None:
        cause = f"the database `{database}` is withheld, since {problem}: run `leastwise verify`"
        super().__init__("check_failed", AWAITS_REVIEW, cause)


class RolledBack(Stop):
    def __init__(self, text: str, cause: str, *, writes: bool) -> None:
        super().__init__("tool_failed", f"{text} Nothing was changed." if writes else text, cause)


def too_many_changes(changed: int, most: int) -> RolledBack:
    """The count is kept from the model, since it may be of other people's rows."""
    text = f"The call would change more than the limit of {most} row{'s' * (most != 1)}."
    cause = (
        f"rolled back: it changed {changed:,} rows, triggers and cascades included, and `max_changed_rows` is {most}"
    )
    return RolledBack(text, cause, writes=True)
