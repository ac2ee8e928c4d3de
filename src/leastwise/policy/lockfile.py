"""`leastwise.lock`: the definition of each tool in use, as someone last reviewed it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from leastwise.core.values import JsonObject
from leastwise.policy.faults import Faults
from leastwise.policy.model import Backend, FromHost, InPython, OnServer

VERSION = 1

Lock = Mapping[Backend, JsonObject]


def read_lock(path: Path, *, replacing: bool = False) -> Lock:
    """What is locked. With no lock, nothing is; nor with a damaged one that is about to be replaced."""
    faults = Faults(str(path))
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != VERSION:
            message = f"the lock has format {document['version']}, and this Leastwise reads format {VERSION}"
            raise faults.fatal(1, message, "Upgrade Leastwise.")
        return dict(map(_entry, document["tools"]))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise faults.fatal(1, f"cannot read the lock: {error.strerror}", "Check its permissions.") from None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        if replacing:
            return {}
        hint = "Restore it from version control, or write it anew with `leastwise lock`."
        raise faults.fatal(getattr(error, "lineno", 1), "the lock is damaged", hint) from None


def _entry(entry: JsonObject) -> tuple[Backend, JsonObject]:
    definition = entry["definition"]
    if not isinstance(definition["name"], str) or not isinstance(definition["inputSchema"], dict):
        raise TypeError
    if "server" in entry:
        return OnServer(entry["server"], definition["name"]), definition
    return InPython(entry["python"]) if "python" in entry else FromHost(entry["host"]), definition


def write_lock(path: Path, lock: Lock) -> None:
    entries = [{**_source(backend), "definition": lock[backend]} for backend in sorted(lock, key=repr)]
    # ASCII only, so that a reviewer sees any invisible character that a server put in a description.
    text = json.dumps({"version": VERSION, "tools": entries}, indent=2)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(f"{text}\n".encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _source(backend: Backend) -> JsonObject:
    if isinstance(backend, OnServer):
        return {"server": backend.server}
    return {"python": backend.target} if isinstance(backend, InPython) else {"host": backend.name}


def same_definition(first: JsonObject, second: JsonObject) -> bool:
    """Equality as JSON has it: key order does not count, and `true` is not `1`."""
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)
