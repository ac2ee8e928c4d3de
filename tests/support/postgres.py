"""A throwaway PostgreSQL cluster. It listens only on a socket in a private folder, so no test can meet another."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.support.programs import need
from tests.support.waiting import PATIENCE, eventually

PASSWORD = "made-up-7f3a9c1e"

_SETTINGS = {"listen_addresses": "", "port": 5432, "fsync": "off", "shared_buffers": "16MB", "autovacuum": "off"}

# The server stops when this program's input closes, which it does however the tests end.
_KEEPER = """
"$@" & server=$!
read -r signal
kill -"${signal:-QUIT}" $server
wait $server
"""


def _programs():
    """Debian keeps the server's programs off the PATH. Put another release's on it to test with that one."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = str(found[-1]) if found and not shutil.which("initdb") else "initdb"
    return Path(need(initdb, "install the `postgresql` package")).resolve().parent


def newer_programs():
    """Release 18's, which `.ci/run` installs beside the system's."""
    folder = os.environ.get("NEWER_POSTGRES", "NEWER_POSTGRES")
    return Path(need(f"{folder}/initdb", "set NEWER_POSTGRES to the bin folder of PostgreSQL 18")).parent


def _signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Cluster:
    def __init__(self, programs=None, **settings):
        self._programs = programs or _programs()
        self._settings = _SETTINGS | settings
        self._numbers = count()
        self._server = None

    def __enter__(self):
        # Not under pytest's folders: a socket's path must be short, and the server's user must be able to reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="leastwise-pg-", dir="/tmp"))
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(abruptly=True)
        shutil.rmtree(self.folder)

    def _create(self):
        self._as_owner = {"cwd": self.folder, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        (self.folder / "password").write_text(PASSWORD)
        if sys.platform != "win32" and os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._as_owner |= {"user": "nobody", "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        words = ["-D", "data", "-U", "owner", "--pwfile", "password", "-A", "password", "-E", "UTF8", "--no-sync"]
        made = subprocess.run([self._programs / "initdb", *words], capture_output=True, text=True, **self._as_owner)
        assert made.returncode == 0, made.stderr

    def start(self):
        settings = self._settings | {"unix_socket_directories": self.folder}
        server = [self._programs / "postgres", "-D", "data", *(f"--{key}={value}" for key, value in settings.items())]
        with (self.folder / "log").open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "start_new_session": True}
            self._server = subprocess.Popen(["sh", "-c", _KEEPER, "sh", *server], **pipes, **self._as_owner)
        eventually(self._is_up)

    def _is_up(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def stop(self, *, abruptly=False):
        """An abrupt stop is a crash: the server recovers from its log when it starts again."""
        if server := self._server:
            self._server = None
            server.communicate(b"QUIT\n" if abruptly else b"INT\n", timeout=PATIENCE)

    @contextmanager
    def frozen(self):
        """The server takes connections and statements, and answers none."""
        with self.connect() as admin:
            query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'leastwise'"
            pids = [pid for (pid,) in admin.execute(query)]
        pids.append(int((self.folder / "data" / "postmaster.pid").read_text().split()[0]))
        try:
            _signal_all(pids, signal.SIGSTOP)
            yield
        finally:
            _signal_all(pids, signal.SIGCONT)

    def url(self, database="postgres", user="owner", password=PASSWORD):
        return f"postgresql://{user}:{password}@{quote(str(self.folder), safe='')}:{self._settings['port']}/{database}"

    def connect(self):
        return psycopg.connect(self.url(), autocommit=True)

    @contextmanager
    def database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name}")
        yield self.url(name)
        with self.connect() as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
