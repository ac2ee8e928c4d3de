"""The programs that `make test` installs with npm."""

from pathlib import Path

from tests.support.programs import need

PROGRAMS = Path(__file__).parents[1] / "node/node_modules/.bin"


def installed(name):
    return need(str(PROGRAMS / name), "install Node.js and npm, and run `make test`")


def node(*words):
    """A command for Node 22, whichever version the system has. The conformance suite starts on none older."""
    return [installed("node"), *map(str, words)]
