"""Where a tool runs, and what becomes of its result, its exceptions and its time."""

import asyncio
import logging
import sys
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import BaseModel

from leastwise import Tool, ToolError
from tests.library.setups import PATIENCE, as_async, as_sync, session_for
from tests.support.spies import Spy

both_kinds = pytest.mark.parametrize("kind", [as_sync, as_async])
any_timeout = pytest.mark.parametrize("rule", [{}, {"timeout": "30s"}], ids=["default", "stated"])
MIB = 1024 * 1024


@dataclass
class Receipt:
    total: Decimal
    day: date


class Ticket(BaseModel):
    id: UUID


@both_kinds
@any_timeout
def test_a_function_runs_in_the_callers_context(project, call, kind, rule):
    request = ContextVar("request")
    request.set("r1")

    def greet(name: str):
        return f"{name} {request.get()}"

    result = call(session_for(project, kind(greet), **rule), "greet", {"name": "Ada"})
    assert (result.status, result.code, result.text, result.is_error) == ("ok", None, "Ada r1", False)


@both_kinds
def test_a_tool_with_a_schema_is_given_the_checked_arguments(project, call, kind):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}, "unit": {"default": "kg"}}}
    session = session_for(project, Tool("echo", schema, kind(lambda arguments: arguments)))
    assert call(session, "echo", {"n": "3"}).data == {"n": 3, "unit": "kg"}


def test_a_plain_function_may_return_an_awaitable(project, call):
    tool = Tool("later", {"type": "object"}, lambda _: asyncio.sleep(0, "done"))
    assert call(session_for(project, tool), "later").text == "done"


def test_a_tool_cannot_change_the_hosts_own_arguments(project):
    sent = {"items": [1]}
    tool = Tool("clear", {"properties": {"items": {}}}, lambda arguments: arguments["items"].clear())
    assert session_for(project, tool).call("clear", sent).status == "ok"
    assert sent == {"items": [1]}


def test_a_sync_tool_runs_on_the_callers_thread_under_call_and_off_the_loop_under_acall(project):
    def where():
        return threading.get_ident()

    session = session_for(project, where)
    assert session.call("where").data == threading.get_ident() != asyncio.run(session.acall("where")).data


@pytest.mark.anyio
async def test_an_async_tool_runs_on_the_callers_loop_under_acall_and_on_another_under_call(project):
    async def where():
        return id(asyncio.get_running_loop())

    session = session_for(project, where)
    assert (await session.acall("where")).data == id(asyncio.get_running_loop()) != session.call("where").data


@pytest.mark.parametrize(
    ("returned", "text", "data"),
    [
        ("é", "é", "é"),
        (None, "null", None),
        ((1, 2**53 + 1), "[1,9007199254740993]", [1, 2**53 + 1]),
        (float("nan"), "NaN", "NaN"),
        (b"hi", "aGk=", "aGk="),
        (Receipt(Decimal("1.10"), date(2027, 1, 5)), None, {"total": "1.10", "day": "2027-01-05"}),
        (Ticket(id=UUID(int=0)), None, {"id": str(UUID(int=0))}),
    ],
    ids=repr,
)
def test_a_result_comes_back_as_json_values(project, returned, text, data):
    result = session_for(project, Spy("get", returns=returned)).call("get")
    assert (result.status, result.data) == ("ok", data)
    assert result.content == [{"type": "text", "text": text or result.text}]


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize("returned", [object(), "\ud800", circular()], ids=["object", "surrogate", "circular"])
def test_a_result_that_json_cannot_hold_is_withheld_with_word_that_the_tool_ran(project, returned):
    result = session_for(project, Spy("get", returns=returned)).call("get")
    assert (result.status, result.code, result.data) == ("error", "tool_failed", None)
    assert result.text.startswith("The tool ran, but its result was withheld")


def test_a_result_that_breaks_the_tools_own_output_schema_is_withheld(project):
    tool = Tool("get", {}, lambda _: {"n": "marker"}, output_schema={"properties": {"n": {"type": "integer"}}})
    result = session_for(project, tool).call("get")
    assert (result.code, result.data) == ("tool_failed", None)
    assert "marker" not in result.text


def test_a_large_result_is_whole_and_an_oversize_one_spoils_no_later_call(project, call):
    def fill(size: int):
        return "x" * size

    session = session_for(project, fill)
    small, large, oversize, after = (call(session, "fill", {"size": n}) for n in (100_000, 2 * MIB, 33 * MIB, 1))
    assert (len(small.text), len(large.text), after.text) == (100_000, 2 * MIB, "x")
    assert oversize.code == "tool_failed"
    assert "over the limit of 32 MiB" in oversize.text


class Unspeakable(Exception):
    def __str__(self):
        raise RuntimeError


@both_kinds
@any_timeout
@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError("internal detail"), "tool_failed"),
        (StopIteration("internal detail"), "tool_failed"),
        (SystemExit("internal detail"), "tool_failed"),
        (Unspeakable("internal detail"), "tool_failed"),
        (TimeoutError("internal detail"), "outcome_unknown"),
        (ConnectionResetError("internal detail"), "outcome_unknown"),
        (asyncio.CancelledError("internal detail"), "outcome_unknown"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_exception_is_a_result_that_hides_its_text(project, call, kind, rule, error, code):
    def fail():
        raise error

    result = call(session_for(project, kind(fail), **rule), "fail")
    assert (result.status, result.code, result.is_error) == ("error", code, True)
    assert "internal detail" not in repr(result.content)


@pytest.mark.parametrize("wrap", [lambda error: error, lambda error: ExceptionGroup("tasks", [error])])
def test_the_operator_reads_the_exception_and_the_line_that_raised_it(project, caplog, wrap):
    def fail():
        try:
            raise ValueError("internal\ndetail")
        except ValueError as error:
            raise wrap(error) from None

    session_for(project, fail).call("fail")
    [logged] = caplog.records
    assert (logged.name, logged.levelno) == ("leastwise", logging.WARNING)
    assert "ValueError: internal\\ndetail (at test_running.py:" in logged.getMessage()


@both_kinds
def test_the_model_reads_a_tool_error(project, call, kind):
    def fail():
        raise ToolError("Out of stock.")

    result = call(session_for(project, kind(fail)), "fail")
    assert (result.status, result.code, result.text) == ("error", "tool_failed", "Out of stock.")


def test_a_sync_tool_past_its_timeout_has_an_unknown_outcome(project, call, release):
    def hang():
        release.wait(PATIENCE)

    assert call(session_for(project, hang, timeout="0.05s"), "hang").code == "outcome_unknown"


@pytest.mark.parametrize("gives_way", [True, False])
def test_an_async_tool_past_its_timeout_is_cancelled_and_not_run_again(project, call, gives_way):
    seen = []

    async def hang():
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            seen.append("cancelled")
            if gives_way:
                raise

    assert call(session_for(project, hang, timeout="0.05s"), "hang").code == "outcome_unknown"
    assert seen == ["cancelled"]


@pytest.mark.anyio
@pytest.mark.parametrize("effect", ["read", "write"])
async def test_cancelling_a_call_cancels_its_tool_and_is_on_record(project, effect):
    started, seen = asyncio.Event(), []

    async def hang():
        started.set()
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            seen.append("cancelled")
            raise

    task = asyncio.create_task(session_for(project, hang, effect=effect).acall("hang"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert seen == ["cancelled"]
    assert [row["code"] for row in project.audit()] == ["outcome_unknown"]


def test_an_interrupt_reaches_the_host_and_is_on_record(project):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        session_for(project, interrupted).call("interrupted")
    assert [row["code"] for row in project.audit()] == ["outcome_unknown"]


def test_a_tools_stray_exit_does_not_stop_the_guards_loop(project):
    async def stray():
        asyncio.get_running_loop().call_soon(sys.exit)
        await asyncio.sleep(0.01)

    session = session_for(project, stray)
    assert [session.call("stray").status for _ in range(2)] == ["ok", "ok"]
