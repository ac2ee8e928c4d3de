"""Where the state is kept on disk, and who may read it."""

import os
from contextlib import suppress
from pathlib import Path


def state_path(policy_file: str | os.PathLike[str], state: str | os.PathLike[str] | None) -> Path:
    if state is None:
        return default_folder(Path(policy_file).absolute().parent) / "state.db"
    if "://" in os.fspath(state) or os.fspath(state) in ("", ":memory:"):
        raise ValueError("The state must be the path of a file: this version keeps it in SQLite, on disk.")
    return Path(state).expanduser().absolute()


def default_folder(policy_folder: Path) -> Path:
    return policy_folder / ".leastwise"


def files_of(path: Path) -> list[Path]:
    real = os.path.realpath(path)
    return [path, *(Path(real + suffix) for suffix in ("-wal", "-shm", "-journal"))]


def create_private(path: Path) -> None:
    """SQLite gives its side files the mode of the database, so that is set before it opens."""
    if not path.parent.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if path.parent == default_folder(path.parent.parent):
            (path.parent / ".gitignore").write_text("*\n")
    # Never opened if it exists: closing any descriptor of a file drops this process's locks on it.
    with suppress(FileExistsError):
        os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    if path.is_file() and not path.stat().st_size:
        path.chmod(0o600)
