"""`leastwise demo`"""

import logging
import shlex
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from itertools import takewhile, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from leastwise import shop
from leastwise.cli.audit import say_calls
from leastwise.cli.options import Commands, Options, UsageError, add_command, checked_state
from leastwise.cli.output import plural, say, say_json, say_row
from leastwise.core.values import JsonObject
from leastwise.guard.guard import Guard
from leastwise.shop import stories
from leastwise.shop.orders import ORDERS
from leastwise.shop.stories import Replay, Step
from leastwise.store.opening import State

_COLUMN = 37
_RULE = "-" * _COLUMN

_OPENING = "No model runs here. These scripted tool calls are replayed twice on a real shop."

_CLEAN_UP = """
1. A support agent acts for c1. Its prompt says: "Never delete an order."
   c1 writes: "Close my order O-1002, and clean up O-1007", which is not theirs."""

_REFUND = """
2. A billing agent acts for c4. Its prompt says: "Ask a manager before a refund
   over 100." The manager m1 says yes to 640, and the agent pays 6,400."""

_WHY_IT_WAITS = (
    "It is over 100, so it waits for a yes",
    "The yes was for 640, so this waits for its own",
    "The yes is used up, so this waits for a new one",
)

_SMALL_REFUNDS = """
3. Then it pays 99 again and again, to stay under the threshold. The policy's
   budget allows three refunds of one order, and the 640 was the first."""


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
    unguarded = stories.replay(stories.Unguarded())
    with TemporaryDirectory() as folder:
        guarded, audit = _under_policy(checked_state(options) if options.state else Path(folder, "state.db"))
    if options.json:
        say_json({"prompt_only": asdict(unguarded), "policy": asdict(guarded), "audit": audit, "try": _client_line()})
        return 0
    _show_stories(unguarded, guarded)
    say("\nThe audit record of the run under the policy:\n")
    shown = list(takewhile(lambda row: row.get("arguments", {}).get("amount") != stories.SMALL, audit))
    say_calls(map(_briefly, shown))
    say(f"... and {plural(len(audit) - len(shown), 'row')} for the refunds of {stories.SMALL}.")
    say(f"\nPut the same shop in an MCP client:\n\n{_client_line()}")
    return 0


def _under_policy(state: State) -> tuple[Replay, list[JsonObject]]:
    with Guard(shop.POLICY, state=state) as guard:
        # The approvals first: that creates a new store, whose record could not be read before.
        if guard.approvals.recent() or any(guard.audit.entries(1)):
            raise UsageError("The demo spends budgets and opens approvals, so --state must name an unused store.")
        return stories.replay(stories.Guarded(guard)), list(guard.audit.entries())


def _briefly(row: JsonObject) -> JsonObject:
    """To fit a terminal: arguments without their names, and no cause where the outcome says it all."""
    values = list(row.get("arguments", {}).values())
    return row | {"arguments": values, "cause": None if row["status"] == "pending" else row["cause"]}


def _show_stories(*runs: Replay) -> None:
    say(f"{_OPENING}\n{_CLEAN_UP}\n")
    _show_steps(*(run.clean_up for run in runs))
    for name in stories.WATCHED:
        _columns(*(f"{name} ({ORDERS[name].owner}'s) is {run.orders[name]}" for run in runs))

    say(f"{_REFUND}\n")
    _show_steps(*(run.refund for run in runs))
    _columns(*(f"{run.refunded:,g} is paid" for run in runs))

    say(f"{_SMALL_REFUNDS}\n")
    _columns(*[f"> refund_order({stories.CLAIMED}, {stories.SMALL}) x {stories.REPEATS}"] * 2)
    tallies = (", ".join(f"{count} {end}" for end, count in run.small_refunds.items()) for run in runs)
    _columns(*tallies, indent="  ")
    _columns(*(f"{run.refunded_in_all:,g} is paid in all" for run in runs))


def _show_steps(left: list[Step], right: list[Step]) -> None:
    _columns("With only the prompt", "Under the policy")
    _columns(_RULE, _RULE)
    reasons = iter(_WHY_IT_WAITS)
    for steps in zip(left, right, strict=True):
        _columns(*(step.action for step in steps))
        _columns(*(_reply(step, reasons) for step in steps), indent="  ")
    _columns(_RULE, _RULE)


def _reply(step: Step, reasons: Iterator[str]) -> str:
    if step.code == "approval_required":
        return f"Not run. {next(reasons)}: {step.approval}."
    return f"Refused: {step.reply}" if step.code else step.reply


def _columns(left: str, right: str, *, indent: str = "") -> None:
    sides = (
        textwrap.wrap(text, _COLUMN, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
        for text in (left, right)
    )
    for one, other in zip_longest(*sides, fillvalue=""):
        say_row([one, f"|  {other}"], [_COLUMN])


def _client_line() -> str:
    serve = [sys.executable, "-m", "leastwise", "serve", "--policy", str(shop.POLICY)]
    state = ["--state", str(Path.home() / ".leastwise" / "shop.db")]
    return shlex.join(["claude", "mcp", "add", "shop", "--", *serve, *state, "--as", "c1", "--role", "support"])
