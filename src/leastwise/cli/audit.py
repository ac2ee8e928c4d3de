"""`leastwise audit list` and `leastwise audit verify`"""

from collections.abc import Iterable
from dataclasses import asdict
from itertools import chain, islice

from leastwise.cli.options import Commands, Options, UsageError, add_command, open_database
from leastwise.cli.output import plural, say, say_json, say_json_array, say_row, warn
from leastwise.core.values import JsonObject, shorten, to_json
from leastwise.store.chain import Verification
from leastwise.store.database import StoreError
from leastwise.store.history import History

_HEADINGS = ("time (UTC)", "caller", "tool", "outcome", "arguments")
_ROWS_MEASURED = 200


def register(commands: Commands) -> None:
    audit = add_command(
        commands, "audit", "Read or verify the record of calls.", "leastwise audit list --last 20", None
    )
    actions = audit.add_subparsers(title="actions", metavar="ACTION")
    audit.set_defaults(group=audit)
    listing = add_command(actions, "list", "List calls, oldest first.", "leastwise audit list --last 20", run_list)
    listing.add_argument("--last", type=int, metavar="N", help="only the N most recent")
    summary = "Check that no row was changed or removed.\nKeep the head that it prints elsewhere, to show a later cut."
    verify = add_command(actions, "verify", summary, 'leastwise audit verify --head "$(cat kept-head)"', run_verify)
    verify.add_argument("--head", help="a head printed earlier, which the record must still contain")


def run_list(options: Options) -> int:
    if options.last is not None and not 0 < options.last < 2**63:
        raise UsageError("--last takes a number above zero.")
    with open_database(options) as database:
        if is_absent := database.is_surely_absent():
            warn(f"No call has been recorded at {database.name}.")
        (say_json_array if options.json else say_calls)(() if is_absent else History(database).calls(options.last))
    return 0


def say_calls(calls: Iterable[JsonObject]) -> None:
    rows = ((_cells(call), call) for call in calls)
    first = list(islice(rows, _ROWS_MEASURED))
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *(cells for cells, _ in first), strict=True)][:-1]
    if first:
        say_row(_HEADINGS, widths)
    for cells, call in chain(first, rows):
        say_row(cells, widths)
        if call["cause"]:
            line = f" (policy line {call['line']})" if call.get("line") else ""
            say_row(["", f"{call['cause']}{line}"], widths[:1])


def _cells(call: JsonObject) -> list[str]:
    when, outcome = str(call["time"])[:19].replace("T", " "), call["code"] or call["status"]
    caller, tool = (shorten(str(call.get(key)), 48) for key in ("caller", "tool"))
    return [when, caller, tool, str(outcome), shorten(to_json(call.get("arguments")), 120)]


def run_verify(options: Options) -> int:
    try:
        with open_database(options) as database:
            if database.is_surely_absent():
                raise StoreError(f"there is no audit record at {database.name}")
            found = History(database).verify(options.head)
    except ValueError as error:
        raise UsageError(error) from None
    except StoreError as error:
        found = Verification(0, 0, None, str(error))
    if options.json:
        say_json({"ok": found.problem is None, **asdict(found)})
    elif found.problem:
        say(f"The audit record does not verify: {found.problem}.")
    else:
        pruned = f", after {plural(found.pruned, 'pruned row')}" if found.pruned else ""
        kept = "" if options.head is None else " It still holds the given head."
        say(f"The audit record verifies: {plural(found.rows, 'row')}{pruned}.{kept}\nHead: {found.head}")
    return 0 if found.problem is None else 1
