"""The file system as rules on paths see it."""

import os
import sys
import unicodedata
from collections.abc import Collection
from pathlib import Path

from leastwise.core.folders import folded, is_within

_LONGEST_PATH = 4096

# Servers trim quotes and spaces from the end of a path, and Windows trims dots: they would open another file.
_TRIMMED = ("'", '"', ".") if sys.platform == "win32" else ("'", '"')
_AMBIGUOUS = ":" if sys.platform == "win32" else "\\"


class Disk:
    """Paths relative to the policy's folder, with some files out of reach whatever a rule says."""

    def __init__(self, folder: Path, reserved: Collection[Path] = ()) -> None:
        self._folder = str(folder)
        self._reserved = [os.path.realpath(path) for path in reserved]
        places = [os.path.join(os.path.realpath(path.parent), path.name) for path in reserved]
        self._folded = {folded(path) for path in (*self._reserved, *places)}

    def absolute(self, path: str) -> str:
        """The path from the top, with its links and `..` left as they are."""
        return os.path.join(self._folder, os.path.expanduser(path) if path == "~" or path.startswith("~/") else path)

    def resolve(self, path: str) -> str:
        if len(path) > _LONGEST_PATH:
            raise ValueError("it is too long")
        real = _real(self.absolute(path))
        if not real.isprintable() and any(unicodedata.category(c) in ("Cc", "Cs") for c in real):
            raise ValueError("it holds a control character")
        if real.endswith(_TRIMMED) or real != real.rstrip().rstrip("\ufeff") or _AMBIGUOUS in real[2:]:
            raise ValueError("programs differ on which file it names")
        return real

    def is_folder(self, real_path: str) -> bool:
        return os.path.isdir(real_path)

    def is_reserved(self, real_path: str) -> bool:
        path = folded(real_path)
        return any(is_within(path, reserved) for reserved in self._folded) or self._is_hard_link(real_path)

    def holds_reserved(self, real_path: str) -> bool:
        path = folded(real_path)
        return any(is_within(reserved, path) for reserved in self._folded)

    def _is_hard_link(self, real_path: str) -> bool:
        if not os.path.isfile(real_path) or os.stat(real_path).st_nlink == 1:
            return False
        return any(os.path.exists(other) and os.path.samefile(real_path, other) for other in self._reserved)


def _real(path: str, hops: int = 8) -> str:
    try:
        return os.path.realpath(path, strict=True)
    except FileNotFoundError:
        pass
    # Lenient realpath gives up silently on a loop or an overlong path and leaves links in what it
    # returns. So its answer counts only if the part that exists resolves, strictly, to itself.
    lenient = Path(os.path.realpath(path))
    existing = next(parent for parent in (lenient, *lenient.parents) if _exists(parent))
    missing = lenient.parts[len(existing.parts) :]
    if os.path.realpath(existing, strict=True) != str(existing) or not hops:
        raise ValueError("its links cannot be followed")
    twin = _equivalent_entry(existing, missing[0]) if missing else None
    return _real(os.path.join(existing, twin, *missing[1:]), hops - 1) if twin else str(lenient)


def _exists(path: Path) -> bool:
    try:
        os.lstat(path)
    except FileNotFoundError:
        return False
    return True


def _equivalent_entry(folder: Path, name: str) -> str | None:
    """An entry that differs only in how Unicode composes it. Some servers would open that one instead."""
    # These three are the only ASCII characters that another character normalises to.
    if name.isascii() and not any(character in name for character in "K;`"):
        return None
    wanted = unicodedata.normalize("NFC", name)
    return min((entry for entry in os.listdir(folder) if unicodedata.normalize("NFC", entry) == wanted), default=None)
