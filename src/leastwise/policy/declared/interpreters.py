"""Which part of a command an interpreter would take as code. It catches oversights, for the programs named here."""

import os
import re
from collections.abc import Sequence

STDIN = -1

_SHELL = re.compile(r"(?:ba|da|z|k|c|tc|fi|a)?sh")
_OTHER = re.compile(r"pwsh|powershell|cmd|python[0-9.]*|node|perl|ruby|php")
_SHELL_TAKES_CODE = re.compile(r"-[A-Za-z]*c[A-Za-z]*")
_OTHER_TAKES_CODE = re.compile(r"-[A-Za-z]*[ceEpr]|--eval|--print|(?i:-command|/[ck])")
_TAKES_A_VALUE = re.compile(r"[-+][a-z]*[oO]|-[WX]|--require|--import")


def places_of_code(words: Sequence[str]) -> set[int]:
    """Positions among these words, or STDIN. Each word is its fixed text, with `?` for a slot."""
    for at, word in enumerate(words):
        name = os.path.basename(word).lower().removesuffix(".exe")
        if _SHELL.fullmatch(name) or _OTHER.fullmatch(name):
            # Further on, the name may be a mere argument, as in `grep python`. It then says nothing of the input.
            return _after(words, at + 1, is_shell=bool(_SHELL.fullmatch(name))) - (
                {STDIN} if at and words[0] != "env" else set()
            )
    return set()


def _after(words: Sequence[str], start: int, *, is_shell: bool) -> set[int]:
    """The interpreter's own options end at its first operand. What follows that is the script's."""
    places: set[int] = set()
    takes_code = takes_value = False
    for at, word in enumerate(words[start:], start):
        if takes_value:
            takes_value = False
        elif word == "-" or (is_shell and word == "-s"):
            return places | {STDIN}
        elif (_SHELL_TAKES_CODE if is_shell else _OTHER_TAKES_CODE).fullmatch(word):
            takes_code = True
        elif word.startswith(("-", "+")):
            places.add(at)
            takes_value = bool(_TAKES_A_VALUE.fullmatch(word))
        else:
            return places | ({at} if takes_code else set())
    return places | {STDIN}
