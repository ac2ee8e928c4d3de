"""One guard serves many threads, tasks and forked processes, and never mixes up their callers."""

import asyncio
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from leastwise import Caller
from tests.library.setups import PATIENCE, USER, as_async, as_sync, guard_for

both_kinds = pytest.mark.parametrize("kind", [as_sync, as_async])
NAMES = [f"c{n}" for n in range(60)]


def whoami(claimed: str, actual: str):
    return actual


def guard_of(project, kind, **rule):
    return guard_for(project, kind(whoami), args={"actual": {"bind": "caller.id"}}, **rule)


def assert_all_on_record(project, names):
    rows = [(row["caller"], row["arguments"], row["status"]) for row in project.audit()]
    assert sorted(rows, key=str) == sorted(((n, {"claimed": n, "actual": n}, "ok") for n in names), key=str)
    assert project.run("audit", "verify").returncode == 0


@both_kinds
def test_threads_share_a_guard(project, call, kind):
    guard = guard_of(project, kind, timeout="30s")

    def ask(name):
        return call(guard.session(Caller(name, ["user"])), "whoami", {"claimed": name}).text

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, NAMES)) == NAMES
    assert_all_on_record(project, NAMES)


@pytest.mark.anyio
@both_kinds
async def test_tasks_share_a_guard(project, kind):
    guard = guard_of(project, kind, effect="write")
    calls = (guard.session(Caller(name, ["user"])).acall("whoami", {"claimed": name}) for name in NAMES)
    assert [result.text for result in await asyncio.gather(*calls)] == NAMES
    assert_all_on_record(project, NAMES)


@pytest.mark.parametrize("rule", [{}, {"timeout": "30s"}], ids=["default", "stated"])
def test_calls_run_side_by_side(project, call, rule):
    everyone = threading.Barrier(4)

    def meet():
        return everyone.wait(PATIENCE)

    session = guard_for(project, meet, **rule).session(USER)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: call(session, "meet").data, range(4))) == {0, 1, 2, 3}


def test_a_tool_may_call_through_the_same_guard(project, call):
    async def count(n: int):
        return n and 1 + (await session.acall("count", {"n": n - 1})).data

    session = guard_for(project, count).session(USER)
    assert call(session, "count", {"n": 3}).data == 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
@both_kinds
def test_a_guard_that_is_in_use_works_on_both_sides_of_a_fork(project, kind):
    guard = guard_of(project, kind, timeout="30s")

    def ask(name):
        assert guard.session(Caller(name, ["user"])).call("whoami", {"claimed": name}).text == name

    def ask_and_close(name):
        ask(name)
        guard.close()

    ask("before")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=ask_and_close, args=[name], daemon=True) for name in NAMES[:3]]
    for child in children:
        child.start()
    for child in children:
        child.join(PATIENCE)
    ask("after")
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert_all_on_record(project, ["before", *NAMES[:3], "after"])


def test_closing_a_guard_ends_a_waiting_call_with_an_unknown_outcome(project):
    started = threading.Event()

    async def hang():
        started.set()
        await asyncio.sleep(PATIENCE)

    guard = guard_for(project, hang)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(guard.session(USER).call, "hang")
        assert started.wait(PATIENCE)
        guard.close()
        assert waiting.result().code == "outcome_unknown"
