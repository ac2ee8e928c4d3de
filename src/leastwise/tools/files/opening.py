"""Open exactly the path that was checked.

The checked path has had every link in it resolved. So it is walked one name at a time, and no link is followed: any
link that is met now was put there after the check.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader


@contextmanager
def folder_at(real_path: str, *, listing: bool = False, creating: bool = False) -> Iterator[int]:
    # O_PATH asks only for the right to pass through.
    passing = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", passing)
    try:
        for name in filter(None, real_path.split("/")):
            if creating:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            folder = _step(folder, name, passing)
        if listing:
            folder = _step(folder, ".", os.O_RDONLY | os.O_DIRECTORY)
        yield folder
    finally:
        os.close(folder)


def _step(folder: int, name: str, flags: int) -> int:
    inner = os.open(name, flags, dir_fd=folder)
    os.close(folder)
    return inner


def file_in(folder: int, name: str) -> BufferedReader:
    """Without O_NONBLOCK, opening a pipe would wait for a writer."""
    descriptor = os.open(name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
    try:
        require_plain_file(os.fstat(descriptor))
    except OSError:
        os.close(descriptor)
        raise
    return open(descriptor, "rb")


def require_plain_file(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "It is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "It is not an ordinary file")
