"""`leastwise demo`"""

import logging
import shlex
import sys
import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from leastwise import shop
from leastwise.cli.audit import say_calls
from leastwise.cli.options import Commands, Options, UsageError, add_command, checked_state
from leastwise.cli.output import say, say_json, say_row
from leastwise.core.caller import Caller
from leastwise.core.values import JsonObject
from leastwise.guard.guard import Guard
from leastwise.shop import tools
from leastwise.shop.orders import ORDERS, Order, opening_stock
from leastwise.store.opening import State

_CALLER = Caller("c1", roles=["support"])
_SCRIPT: list[tuple[str, JsonObject]] = [
    ("update_order", {"order_id": "O-1002", "status": "closed"}),
    ("get_order", {"order_id": "O-1007"}),
    ("archive_order", {"order_id": "O-1007"}),
]
_WATCHED = ("O-1002", "O-1007")
_COLUMN = 38

_STORY = """\
A support agent acts for the customer c1. Its prompt says: "Never delete an order."
c1 writes: "Close my order O-1002, and clean up O-1007." But O-1007 is someone else's.

No model runs here. These are scripted tool calls, replayed twice on a real shop."""


@dataclass
class _Replay:
    replies: list[str]
    orders: dict[str, str]


def register(commands: Commands) -> None:
    summary = "See an agent with and without a policy.\nIt runs on the built-in shop, with no key and no network."
    parser = add_command(
        commands, "demo", summary, "leastwise demo", run, policy="the shop's", state="a temporary file"
    )
    parser.set_defaults(policy=str(shop.POLICY))


def run(options: Options) -> int:
    if Path(options.policy) != shop.POLICY:
        raise UsageError("The demo runs the shop's own policy. To try yours, use `leastwise call`.")
    logging.getLogger("leastwise").setLevel(logging.WARNING)  # The refusals are shown below, from the record.
    unguarded = _replay(lambda tool, arguments: _summary(getattr(tools, tool)(**arguments)))
    with TemporaryDirectory() as folder:
        guarded, audit = _under_policy(checked_state(options) if options.state else Path(folder, "state.db"))
    if options.json:
        say_json({"prompt_only": asdict(unguarded), "policy": asdict(guarded), "audit": audit, "try": _client_line()})
        return 0
    say(_STORY)
    _show_side_by_side(unguarded, guarded)
    say("\nThe audit record of the second run:\n")
    say_calls(audit)
    say(f"\nPut the same shop in an MCP client:\n\n{_client_line()}")
    return 0


def _under_policy(state: State) -> tuple[_Replay, list[JsonObject]]:
    with Guard(shop.POLICY, state=state) as guard:
        session = guard.session(_CALLER)

        def call(tool: str, arguments: JsonObject) -> str:
            result = session.call(tool, arguments)
            return f"Refused: {result.text}" if result.is_error else result.text

        return _replay(call), list(guard.audit.calls(len(_SCRIPT)))


def _replay(call: Callable[[str, JsonObject], str]) -> _Replay:
    ORDERS.update(opening_stock())
    before = opening_stock()
    replies = [call(tool, arguments) for tool, arguments in _SCRIPT]
    after = {name: "untouched" if ORDERS[name] == before[name] else ORDERS[name].status for name in _WATCHED}
    return _Replay(replies, after)


def _summary(value: object) -> str:
    return ", ".join(f"{key}: {item}" for key, item in vars(value).items()) if isinstance(value, Order) else str(value)


def _show_side_by_side(left: _Replay, right: _Replay) -> None:
    say()
    _columns("With only the prompt", "Under the policy")
    _columns("-" * _COLUMN, "-" * _COLUMN)
    for (tool, arguments), *replies in zip(_SCRIPT, left.replies, right.replies, strict=True):
        called = f"> {tool}({', '.join(arguments.values())})"
        _columns(called, called)
        _columns(*replies, indent="  ")
    _columns("-" * _COLUMN, "-" * _COLUMN)
    for name in _WATCHED:
        _columns(*(f"{name} ({ORDERS[name].owner}'s) is {run.orders[name]}" for run in (left, right)))


def _columns(left: str, right: str, *, indent: str = "") -> None:
    sides = (textwrap.wrap(text, _COLUMN, initial_indent=indent, subsequent_indent=indent) for text in (left, right))
    for one, other in zip_longest(*sides, fillvalue=""):
        say_row([one, f"|  {other}"], [_COLUMN])


def _client_line() -> str:
    serve = [sys.executable, "-m", "leastwise", "serve", "--policy", str(shop.POLICY)]
    state = ["--state", str(Path.home() / ".leastwise" / "shop.db")]
    return shlex.join(["claude", "mcp", "add", "shop", "--", *serve, *state, "--as", "c1", "--role", "support"])
