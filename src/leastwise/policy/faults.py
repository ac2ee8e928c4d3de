"""What is wrong with a policy: each fault has a place, a cause and a suggestion."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from heapq import nsmallest
from itertools import pairwise

from leastwise.core.values import closest, listing, printable, shorten

_MOST_FAULTS = 500
_NAMES_COMPARED = 30


@dataclass(frozen=True, order=True)
class Fault:
    file: str
    line: int
    message: str
    hint: str

    def __str__(self) -> str:
        return f"{printable(self.file)}:{self.line}: {printable(self.message)}\n    {printable(self.hint)}"


class PolicyError(Exception):
    """The policy cannot be used. `faults` holds everything that was found wrong with it."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = sorted(set(faults))
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class Faults:
    """Collects faults so that they can all be reported at once."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.found: list[Fault] = []

    def add(self, line: int, message: str, hint: str) -> None:
        if len(self.found) >= _MOST_FAULTS:
            raise self.fatal(line, f"stopped after {_MOST_FAULTS} faults", "Fix these, then check again.")
        self.found.append(Fault(self.file, line, message, hint))

    def fatal(self, line: int, message: str, hint: str) -> PolicyError:
        """The error to raise for a fault that leaves nothing more to read."""
        return PolicyError([*self.found, Fault(self.file, line, message, hint)])

    def raise_if_any(self) -> None:
        if self.found:
            raise PolicyError(self.found)


def suggest(word: str, known: Iterable[str], otherwise: str = "There are none to choose from.") -> str:
    names = list(known)
    word = unicodedata.normalize("NFKC", shorten(word))
    # Comparing closely is slow, so among thousands of names only the likeliest get it.
    pairs = _letter_pairs(word)
    likeliest = nsmallest(_NAMES_COMPARED, names, key=lambda name: len(pairs ^ _letter_pairs(name)))
    if match := closest(word, likeliest):
        return f"Did you mean `{match}`?"
    return f"Choose from: {listing(sorted(names))}." if names else otherwise


@lru_cache(16384)
def _letter_pairs(name: str) -> frozenset[str]:
    return frozenset(map("".join, pairwise(shorten(name).lower())))
