"""List and search folders. Each entry is held to the rule that the folder passed, as if a call had named it."""

import os
import stat
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from io import StringIO
from pathlib import Path

from leastwise.core import limits
from leastwise.core.folders import folded, is_within
from leastwise.core.values import JsonObject
from leastwise.core.world import Files
from leastwise.tools.deadline import Deadline
from leastwise.tools.files.opening import file_in, folder_at
from leastwise.tools.files.text import DRAFT_PREFIX, as_text

_SHOWN_AROUND = 150


class Walk:
    def __init__(self, base: Path, files: Files, admits: Callable[[str, bool], bool], deadline: Deadline) -> None:
        self._base = str(base)
        self._files = files
        self._admits = admits
        self._deadline = deadline
        self.unsearched = 0

    def listing(self, path: str) -> Iterator[JsonObject]:
        with folder_at(path, listing=True) as folder:
            for entry, child in self._entries(folder, path):
                with suppress(OSError, ValueError):  # It is gone, or is a link that leads nowhere.
                    if status := self._status(entry, child):
                        is_folder = stat.S_ISDIR(status.st_mode)
                        kind = {"type": "folder"} if is_folder else {"type": "file", "bytes": status.st_size}
                        yield {"path": self._shown(child), **kind}

    def matches(self, path: str, text: str, glob: str) -> Iterator[JsonObject]:
        """Links are passed over: what one may lead to is searched where it lies."""
        if not self._files.is_folder(path):
            with folder_at(os.path.dirname(path)) as folder:
                yield from self._matches_in(folder, path, text) if _fits(os.path.basename(path), glob) else ()
            return
        waiting = [path]
        while waiting:
            place, inner = waiting.pop(), []
            try:
                with folder_at(place, listing=True) as folder:
                    for entry, child in self._entries(folder, place):
                        if entry.is_dir(follow_symlinks=False):
                            inner.append(child)
                        elif entry.is_file(follow_symlinks=False) and _fits(entry.name, glob):
                            yield from self._matches_if_readable(folder, child, text)
            except TimeoutError:
                raise
            except OSError:
                if place == path:
                    raise
                self.unsearched += 1
            waiting += reversed(inner)

    def _entries(self, folder: int, path: str) -> Iterator[tuple[os.DirEntry[str], str]]:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            self._deadline.check()
            child = os.path.join(path, entry.name)
            is_text = entry.name.encode(errors="replace").decode() == entry.name
            if (
                is_text
                and not entry.name.startswith(DRAFT_PREFIX)
                and self._admits(child, entry.is_dir(follow_symlinks=False))
            ):
                yield entry, child

    def _status(self, entry: os.DirEntry[str], path: str) -> os.stat_result | None:
        if not entry.is_symlink():
            return entry.stat(follow_symlinks=False)
        if not self._admits(target := self._files.resolve(path), self._files.is_folder(target)):
            return None
        with folder_at(os.path.dirname(target)) as folder:
            return os.stat(os.path.basename(target), dir_fd=folder, follow_symlinks=False)

    def _matches_if_readable(self, folder: int, path: str, text: str) -> Iterator[JsonObject]:
        try:
            yield from self._matches_in(folder, path, text)
        except OSError:
            self.unsearched += 1

    def _matches_in(self, folder: int, path: str, text: str) -> Iterator[JsonObject]:
        with as_text(file_in(folder, os.path.basename(path)), errors="replace") as file:
            if "\0" in (content := file.read(limits.TEXT_LENGTH)):
                return
            if os.fstat(file.fileno()).st_size > limits.RESULT_BYTES:
                self.unsearched += 1
                return
            content += file.read(limits.RESULT_BYTES)
        wanted = folded(text)
        for number, line in enumerate(StringIO(content, newline=""), 1) if wanted in folded(content) else ():
            if (found := folded(line).find(wanted)) >= 0:
                at = bisect_left(range(len(line)), found, key=lambda length: len(folded(line[:length])))
                shown = line[max(at - _SHOWN_AROUND, 0) : at + len(text) + _SHOWN_AROUND].rstrip("\r\n")
                yield {"path": self._shown(path), "line": number, "text": shown}

    def _shown(self, path: str) -> str:
        """As a call may give it back. A bare `~` would be taken for the home folder."""
        relative = path[len(self._base) :].lstrip(os.sep)
        return relative if is_within(path, self._base) and not relative.startswith("~") else path


def _fits(name: str, glob: str) -> bool:
    return fnmatchcase(folded(name), folded(glob))
