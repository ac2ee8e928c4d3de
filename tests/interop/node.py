"""The programs that `make test` installs with npm."""

from tests.support.programs import NPM_PROGRAMS, need


def installed(name):
    return need(str(NPM_PROGRAMS / name), "install Node.js and npm, and run `make test`")


def node(*words):
    """A command for Node 22, whichever version the system has. The conformance suite starts on none older."""
    return [installed("node"), *map(str, words)]
