"""`leastwise audit`: list, export, head, verify and prune."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from leastwise.cli.audit_table import say_calls
from leastwise.cli.operating import actor_of, add_actor
from leastwise.cli.options import Commands, Options, UsageError, add_command, add_group, open_database, policy_file
from leastwise.cli.output import plural, say, say_json, say_json_array, say_line, warn
from leastwise.cli.progress import progress_bar
from leastwise.core.values import JsonObject
from leastwise.store.database import StoreError
from leastwise.store.history import History
from leastwise.store.selection import Filters
from leastwise.store.verifying import Verification

__all__ = ["register", "say_calls"]

_WHEN = "so long ago (15m, 7d), or a date or time (2027-01-31, 2027-01-31T09:30), in UTC unless it says otherwise"
_KEPT_HEAD = "a head printed earlier, which the record must still contain"
_BEFORE_FOLLOWING = 10


def register(commands: Commands) -> None:
    actions = add_group(commands, "audit", "Read, verify or prune the record of calls.", "list --last 20")

    summary = "List calls, and what people approved, granted or suspended, oldest first."
    _add_filters(add_command(actions, "list", summary, "leastwise audit list --outcome denied --since 24h", run_list))

    summary, example = "Print the record as JSON Lines.", "leastwise audit export --raw --until 2027-01-01"
    export = add_command(actions, "export", summary, example, run_export, json=False)
    export.add_argument("--raw", action="store_true", help="the rows with their hashes, to archive before a prune")
    _add_filters(export)

    summary = "Print the head, which names the last rows.\nKeep it elsewhere, and `verify --head` shows a later cut."
    add_command(actions, "head", summary, "leastwise audit head", run_head)

    summary = "Check that no row was changed or removed.\nKeep the head that it prints elsewhere, to show a later cut."
    verify = add_command(actions, "verify", summary, 'leastwise audit verify --head "$(cat kept-head)"', run_verify)
    verify.add_argument("--head", help=_KEPT_HEAD)

    summary = "Delete old rows for good.\nThe record must verify first. The prune goes on record, with your name."
    prune = add_command(actions, "prune", summary, "leastwise audit prune --before 90d", run_prune)
    prune.add_argument("--before", required=True, metavar="WHEN", help=_WHEN)
    prune.add_argument("--head", help=_KEPT_HEAD)
    prune.add_argument("--dry-run", action="store_true", help="only count the rows that would go")
    add_actor(prune)


def _add_filters(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which entries").add_argument
    add("--caller", metavar="ID", help="only this caller's calls, and what was done about them")
    add("--tool", metavar="NAME", help="only those about this tool")
    add("--outcome", help="a status (ok, denied, pending, error, unknown), a code (not_yours) or an event (approved)")
    add("--since", metavar="WHEN", help=_WHEN)
    add("--until", metavar="WHEN", help="only those before this")
    add("--last", type=int, metavar="N", help="only the N most recent that match")
    add("--follow", action="store_true", help=f"after the last {_BEFORE_FOLLOWING}, show each new one until Ctrl-C")


@contextmanager
def _history(options: Options, *, may_be_blank: bool = False) -> Iterator[History]:
    with open_database(options) as database:
        history = History(database, policy_file(options))
        try:
            if may_be_blank and history.is_blank():
                warn(f"No call has been recorded at {database.name}.")
            yield history
        except ValueError as error:
            raise UsageError(error) from None
        except KeyboardInterrupt:
            if not getattr(options, "follow", False):
                raise


def _entries(history: History, options: Options) -> Iterable[JsonObject]:
    if options.last is not None and options.last <= 0:
        raise UsageError("--last takes a number above zero.")
    filters = Filters(
        caller=options.caller, tool=options.tool, outcome=options.outcome, since=options.since, until=options.until
    )
    if not options.follow:
        return history.entries(options.last, **filters)
    return _flushing(history.follow(options.last or (None if options.since else _BEFORE_FOLLOWING), **filters))


def _flushing(entries: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """Whatever has been printed reaches a pipe before the wait for the next entry."""
    sys.stdout.flush()
    for entry in entries:
        yield entry
        sys.stdout.flush()


def run_list(options: Options) -> int:
    with _history(options, may_be_blank=True) as history:
        entries = _entries(history, options)
        if options.json:
            say_json_array(entries)
        else:
            say_calls(entries, live=options.follow)
    return 0


def run_export(options: Options) -> int:
    if options.raw and (options.follow or {options.caller, options.tool, options.outcome, options.last} != {None}):
        raise UsageError("--raw takes only --since and --until: with rows left out, the hashes could not be followed.")
    with _history(options, may_be_blank=True) as history:
        rows = history.raw(since=options.since, until=options.until) if options.raw else _entries(history, options)
        for row in rows:
            sys.stdout.write(json.dumps(row, separators=(",", ":")) + "\n")
    return 0


def run_head(options: Options) -> int:
    with _history(options) as history:
        head = history.head()
    if options.json:
        say_json({"head": head})
    else:
        say_line(head)
    return 0


def run_verify(options: Options) -> int:
    try:
        with _history(options) as history, progress_bar("Verifying") as progress:
            found = history.verify(options.head, progress=progress)
    except StoreError as error:
        found = Verification(problem=str(error))
    if options.json:
        say_json({"ok": found.ok, **asdict(found)})
    else:
        for line in _verdict(found, has_head=options.head is not None):
            say_line(line)
    return 0 if found.ok else 1


def _verdict(found: Verification, *, has_head: bool) -> Iterator[str]:
    if not found.ok:
        yield f"The audit record does not verify: {found.problem}."
        return
    pruned = f", after {plural(found.pruned, 'pruned row')}" if found.pruned else ""
    kept = " It still holds the given head." if has_head else ""
    yield f"The audit record verifies: {plural(found.rows, 'row')}{pruned}.{kept}"
    if prune := found.last_prune:
        since = " That was after the given head: make sure that it was meant." if found.pruned_since_head else ""
        yield f"Last pruned by {prune.get('by')} at {prune['time']}, of rows before {prune.get('before')}.{since}"
    if found.undeleted:
        yield f"Pruned but not yet deleted, and not checked: {plural(found.undeleted, 'row')}. Prune again to finish."
    yield f"Head: {found.head}"


def run_prune(options: Options) -> int:
    with _history(options) as history, progress_bar("Verifying") as progress:
        done = history.prune(
            options.before, by=actor_of(options), head=options.head, dry_run=options.dry_run, progress=progress
        )
    if options.json:
        say_json({"dry_run": options.dry_run, **asdict(done)})
    elif options.dry_run:
        say(f"It would prune {plural(done.rows, 'audit row')}.")
    else:
        ended = f"{plural(done.approvals, 'ended approval')} and {plural(done.grants, 'ended grant')}"
        say(f"Pruned {plural(done.rows, 'audit row')}, {plural(done.spend, 'row')} of spend, {ended}.")
        say(f"Head: {done.head}")
    return 0
