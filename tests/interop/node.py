"""The programs that `make test` installs with npm."""

from tests.support.programs import NPM_PROGRAMS, need, need_node


def installed(name):
    return need(str(NPM_PROGRAMS / name), "install Node.js and npm, and run `make test`")


def node(*words):
    return [need_node(), *map(str, words)]
