"""The three things that checking a token can come to."""

from dataclasses import dataclass

from leastwise.core.caller import Caller


@dataclass(frozen=True, slots=True)
class Bearer:
    caller: Caller
    agent: str | None
    expires: float
    """When the token stops being accepted, in seconds since the epoch."""


class BadToken(Exception):
    """The token stands for nobody. The message is for the operator's log: one line, and never the token."""


class CannotVerify(Exception):
    """The store or the provider's keys are out of reach, so nothing is known of the token."""
