"""Servers that keep failing, and servers that outlive us."""

import os
import shlex
import signal
import time

from leastwise.tools.servers import backoff, slot
from tests.servers.setups import guard_for, session_of
from tests.support.clients import LineClient
from tests.support.mocks import FOR_EVER
from tests.support.waiting import eventually, is_running


def test_the_wait_doubles_up_to_a_ceiling_with_jitter(monkeypatch):
    now, waits, wait = [0.0], [], backoff.Backoff()
    monkeypatch.setattr(backoff, "monotonic", lambda: now[0])
    for _ in range(8):
        began = now[0]
        wait.fail("down")
        wait.fail("down for a second caller, at the same time")
        while wait.reason_to_wait:
            now[0] += 1 / 64
        waits.append(now[0] - began)
    assert all(most / 2 <= it <= most for it, most in zip(waits, [1, 2, 4, 8, 16, 30, 30, 30], strict=True))
    assert len(set(waits[5:])) > 1


def test_a_server_that_cannot_start_is_not_tried_for_each_caller(project, server):
    guard = guard_for(project, server)
    server.script("initialize", {"error": {"code": -32603, "message": "no database"}})
    assert {session_of(guard, number).call("pay").code for number in range(1, 6)} == {"tool_failed"}
    assert (len(server.pids), server.calls) == (1, [])


def test_a_caller_whose_process_keeps_crashing_waits_and_nobody_else_does(project, server):
    guard = guard_for(project, server)
    ann = session_of(guard)
    server.script("pay", {"exit": 1})
    assert [ann.call("pay").code for _ in range(3)] == ["outcome_unknown", "outcome_unknown", "tool_failed"]
    assert len(server.calls) == 2
    assert session_of(guard, "bob").call("look").status == "ok"
    eventually(lambda: ann.call("look").status == "ok")


def test_a_crash_after_a_healthy_spell_costs_no_wait(project, server, monkeypatch):
    monkeypatch.setattr(slot, "HEALTHY_SECONDS", 0)
    ann = session_of(guard_for(project, server))
    server.script("pay", {"exit": 1})
    assert [ann.call("pay").code for _ in range(4)] == ["outcome_unknown"] * 4


def test_a_wrapper_and_its_stubborn_child_end_soon_after_the_gateway_is_killed(project, server):
    guard_for(project, server, command=["sh", "-c", f"{shlex.join(server.command)}; exit"])
    server.script("(start)", {"ignore_sigterm": True}, {"start_child": True})
    server.script("(end)", FOR_EVER)
    with LineClient(project) as client:
        client.call("pay")
        wrapper = os.getpgid(server.pids[0])
        client.process.kill()
        killed = time.monotonic()
        try:
            eventually(lambda: not any(map(is_running, [wrapper, *server.pids])))
        except AssertionError:
            os.killpg(wrapper, signal.SIGKILL)
            raise
    assert time.monotonic() - killed < 5
