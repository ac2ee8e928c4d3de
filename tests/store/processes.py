"""Other processes that use a till's store. Each job is a function of this module, given a till of its own."""

import multiprocessing
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from leastwise.store import sqlite
from leastwise.store.postgres_link import Link
from tests.store.till import Till
from tests.support.waiting import PATIENCE

# Forked from a process that has only done the imports, which are most of a start.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["pytest", "leastwise.guard.guard", "leastwise.store.postgres", __name__])


class Other:
    def __init__(self, till):
        self._pipe, theirs = _PROCESSES.Pipe()
        self.process = _PROCESSES.Process(target=_serve, args=(till.place, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, job, *arguments):
        self._pipe.send((job, arguments))

    def answer(self):
        """Raises EOFError if the process has died."""
        assert self._pipe.poll(PATIENCE), "it never answered"
        return self._pipe.recv()

    def do(self, job, *arguments):
        self.begin(job, *arguments)
        return self.answer()


def _serve(place, pipe):
    till = Till(*place)
    pipe.send("ready")
    while True:
        job, arguments = pipe.recv()
        pipe.send(job(till, *arguments))


@contextmanager
def others(till, number):
    started = []
    try:
        started.extend(Other(till) for _ in range(number))
        assert [other.answer() for other in started] == ["ready"] * number
        yield started
    finally:
        for other in started:
            other.process.kill()
            other.process.join()


def race(racers, job, *arguments):
    for racer in racers:
        racer.begin(job, *arguments)
    return [racer.answer() for racer in racers]


def call(till, *arguments):
    return till.call(*arguments)


def call_from_threads(till, threads, *arguments):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda _: till.call(*arguments), range(threads)))


def call_with_a_full_disk(till, tool):
    """The limit would stop the tool's own note too, so that is kept in memory."""
    ran, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    till.act = lambda *effect: ran.append(effect)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        return till.call_both_ways(tool), ran
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        del till.act


def call_and_die(till, step, *arguments):
    """A step is the moment before or after the tool acts, or anything goes to the database."""
    till.call("look")
    steps = count()

    def take_a_step():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def stepping(function):
        def stepped(*given):
            take_a_step()
            value = function(*given)
            take_a_step()
            return value

        return stepped

    for owner, name in [(Till, "act"), (Link, "exchange"), (sqlite._Connection, "execute")]:
        setattr(owner, name, stepping(getattr(owner, name)))
    return till.call(*arguments)


def call_here_and_in_a_fork(till, rounds):
    """How many calls went through in this process, and in its child."""
    till.call_both_ways("put")
    child = os.fork()
    signal.alarm(2 * PATIENCE)  # Nobody else knows of the child, to end it if it hangs.
    went_through = sum(till.call_both_ways("put").count("ok") for _ in range(rounds))
    if not child:
        till.guard.close()
        os._exit(went_through)
    return went_through, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
