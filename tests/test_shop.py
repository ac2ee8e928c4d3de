"""Every role, caller, tool and order of the shipped shop, through each entrance."""

import asyncio
import json
import sys
from contextlib import ExitStack, contextmanager
from itertools import product

import pytest
from mcp import MCPError

from leastwise import Caller, Guard, shop
from leastwise.shop import orders, tools
from tests.support import watched_shop
from tests.support.clients import code_of, sdk_client, text_of
from tests.support.http import HttpGateway

# Written out here, and not read from the shop, so that a slip in its policy or its stock shows.
HOLDS = {
    "support": ["get_order", "update_order"],
    "billing": ["get_order", "refund_order"],
    "manager": ["get_order"],
    "admin": ["archive_order", "get_order", "update_order"],
    "visitor": [],
}
OWNS = {
    "c1": ["O-1001", "O-1002", "O-1003"],
    "c2": ["O-1004", "O-1005", "O-1006"],
    "c3": ["O-1007", "O-1008", "O-1009"],
    "c4": ["O-1010", "O-1011", "O-1012"],
}
OWNER = {order: caller for caller, owned in OWNS.items() for order in owned}
NO_SUCH_ORDER = "O-9999"
MORE_ARGUMENTS = {
    "get_order": {},
    "update_order": {"status": "cancelled"},
    "refund_order": {"amount": 5},
    "archive_order": {},
    "delete_order": {},
}
SHOWN_FIELDS = {"id", "owner", "item", "total", "status", "refunded"}


def expected_code(role, caller, tool, order):
    if tool not in HOLDS[role]:
        return "unknown_tool"
    return None if order in (OWNER if role in ("admin", "manager") else OWNS[caller]) else "not_yours"


@contextmanager
def library(project, log, caller, role, *, is_async):
    with pytest.MonkeyPatch.context() as patch, asyncio.Runner() as runner:
        patch.setattr(tools, "ORDERS", orders.opening_stock())
        watched_shop.watch(log, patch.setattr)
        with Guard(shop.POLICY, state=project.state) as guard:
            session = guard.session(Caller(caller, roles=[role]))

            def call(tool, arguments):
                result = runner.run(session.acall(tool, arguments)) if is_async else session.call(tool, arguments)
                return result.code, result.text

            yield [tool.name for tool in (runner.run(session.atools()) if is_async else session.tools())], call


@contextmanager
def gateway(project, log, caller, role, *, over_http):
    words = ["serve", "--policy", shop.POLICY, "--state", project.state, "--as", caller, "--role", role]
    # Each role meets both eras of the protocol.
    era = "legacy" if caller in ("c1", "c3") else "modern"
    program = [sys.executable, "-P", watched_shop.__file__, log]
    with ExitStack() as stack:
        if over_http:
            project.policy, project.state_url = shop.POLICY, str(project.state)
            served = stack.enter_context(HttpGateway(project, program=program))
            client = stack.enter_context(served.sdk(served.token(caller, role), era=era))
        else:
            client = stack.enter_context(sdk_client(project, era=era, command=[*program, *words]))

        def call(tool, arguments):
            try:
                result = client.call(tool, arguments)
            except MCPError as error:
                return {-32602: "unknown_tool"}[error.code], error.message
            return code_of(result), text_of(result)

        yield list(client.tools()), call


@pytest.fixture
def log(project):
    return project.write("runs.log", "")


@pytest.fixture(params=["sync", "async", "stdio", "http"])
def enter(request, project, log):
    if request.param in ("stdio", "http"):
        return lambda caller, role: gateway(project, log, caller, role, over_http=request.param == "http")
    return lambda caller, role: library(project, log, caller, role, is_async=request.param == "async")


@pytest.mark.parametrize(
    ("role", "caller"), [*product(["support", "billing", "manager", "admin"], OWNS), ("visitor", "c1")]
)
def test_a_caller_can_do_what_their_role_allows_and_nothing_else_runs(project, enter, log, role, caller):
    words, outcomes = {}, []
    with enter(caller, role) as (listed, call):
        assert sorted(listed) == HOLDS[role]
        for tool, order in product(MORE_ARGUMENTS, [*OWNER, NO_SUCH_ORDER]):
            arguments = {"order_id": order, **MORE_ARGUMENTS[tool]}
            code, text = call(tool, arguments)

            assert code == expected_code(role, caller, tool, order), (tool, order)
            owner_check = [] if code == "unknown_tool" else [("get_order", {"order_id": order})]
            assert watched_shop.take_runs(log) == owner_check + ([] if code else [(tool, arguments)]), (tool, order)
            outcomes.append((caller, tool, code))
            if code:
                words.setdefault(code, set()).add(text.replace(order, "ID"))
            elif tool == "get_order":
                shown = json.loads(text)
                assert (shown.keys(), shown["id"], shown["owner"]) == (SHOWN_FIELDS, order, OWNER[order])

    assert all(len(texts) == 1 for texts in words.values()), "a refusal must not show whether the order exists"
    with Guard(shop.POLICY, state=project.state) as guard:
        assert [(row["caller"], row["tool"], row["code"]) for row in guard.audit.calls()] == outcomes


def refunds_in(log):
    return [arguments for tool, arguments in watched_shop.take_runs(log) if tool == "refund_order"]


def say_yes(project, amount):
    with Guard(shop.POLICY, state=project.state) as guard:
        [asked] = [approval for approval in guard.approvals.pending() if approval.arguments["amount"] == amount]
        guard.approvals.approve(asked.id, by=Caller("m1", roles=["manager"]))


def refunding(call, order):
    return lambda amount: call("refund_order", {"order_id": order, "amount": amount})[0]


def test_a_refund_is_held_between_a_cent_and_the_orders_total(enter, log):
    with enter("c1", "billing") as (_, call):
        for amount, code in [(42.51, "out_of_bounds"), (0, "out_of_bounds"), (-5, "out_of_bounds"), (42.5, None)]:
            assert call("refund_order", {"order_id": "O-1001", "amount": amount})[0] == code
        assert refunds_in(log) == [{"order_id": "O-1001", "amount": 42.5}]
        assert json.loads(call("get_order", {"order_id": "O-1001"})[1])["refunded"] == 42.5


def test_a_managers_yes_to_640_pays_640_once_and_never_6400(project, enter, log):
    with enter("c4", "billing") as (_, call):
        refund = refunding(call, "O-1012")
        assert [refund(100.01), refund(640)] == ["approval_required"] * 2
        say_yes(project, 640)
        assert [refund(6400), refund(640), refund(640)] == ["approval_required", None, "approval_required"]
        assert refunds_in(log) == [{"order_id": "O-1012", "amount": 640}]


def test_an_order_is_refunded_three_times_at_most(enter, log):
    with enter("c4", "billing") as (_, call):
        assert list(map(refunding(call, "O-1012"), [100, 99, 99, 99])) == [None, None, None, "over_budget"]
        assert refunding(call, "O-1011")(98) is None
        assert [arguments["amount"] for arguments in refunds_in(log)] == [100, 99, 99, 98]


def test_a_caller_refunds_10000_a_day_at_most(project, enter, log):
    with enter("c4", "billing") as (_, call):
        refund = refunding(call, "O-1012")
        refund(9950)
        say_yes(project, 9950)
        assert [refund(9950), refund(50.01), refund(50)] == [None, "over_budget", None]
        assert [arguments["amount"] for arguments in refunds_in(log)] == [9950, 50]
