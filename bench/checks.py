"""A figure counts only if the contender gave the right answers."""

import reprlib


class WrongAnswer(Exception):
    pass


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise WrongAnswer(f"{what}: expected {reprlib.repr(wanted)}, got {reprlib.repr(got)}")
