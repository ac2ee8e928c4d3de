"""`leastwise approvals list`, `approve` and `deny`"""

from dataclasses import asdict

from leastwise.cli.operating import has_store, open_existing_store, open_store, reason_text
from leastwise.cli.options import (
    Commands,
    Options,
    UsageError,
    add_caller,
    add_command,
    add_group,
    caller_of,
    optional_caller_of,
)
from leastwise.cli.output import say, say_json, say_json_array, say_line
from leastwise.core.approvals import Approval
from leastwise.guard.approvals import Approvals

_EXAMPLE = "ap-119bf6b8ebdb --as m1 --role manager"


def register(commands: Commands) -> None:
    actions = add_group(commands, "approvals", "See and answer the calls that wait for a person.", "list")

    summary = "Show each call that waits for an answer, oldest first."
    listing = add_command(actions, "list", summary, "leastwise approvals list --as m1 --role manager", run_list)
    listing.add_argument("--all", action="store_true", help="also those that were answered or ended lately")
    add_caller(listing, "only those that await this person", required=False)

    summary = "Say yes to one exact call, once.\nApproving runs nothing: the call runs when the agent repeats it."
    approve = add_command(actions, "approve", summary, f"leastwise approvals approve {_EXAMPLE}", run_approve)

    summary = "Say no to a call, or take back a yes that is still unused.\nA caller may deny their own. It is final."
    example = f'leastwise approvals deny {_EXAMPLE} --reason "not our fault"'
    deny = add_command(actions, "deny", summary, example, run_deny)
    deny.add_argument("--reason", type=reason_text, help="why, for the audit record; the model is not told")

    for answer in (approve, deny):
        answer.add_argument("id", metavar="ID", help="an id that `leastwise approvals list` shows")
        add_caller(answer, "who is answering")


def run_list(options: Options) -> int:
    person = optional_caller_of(options)
    if person and options.all:
        raise UsageError("Give --all or --as, not both: only a pending approval awaits anyone.")
    found: list[Approval] = []
    with open_store(options) as database:
        if has_store(database):
            found = Approvals(database).recent() if options.all else Approvals(database).pending(person)
    if options.json:
        say_json_array(map(asdict, found))
    elif found:
        say("\n\n".join(map(str, found)))
    elif options.all:
        say("There are no recent approvals.")
    else:
        say_line(f"Nothing is waiting for {person.id if person else 'approval'}.")
    return 0


def run_approve(options: Options) -> int:
    person = caller_of(options)
    with open_existing_store(options) as database:
        approval = Approvals(database).approve(options.id, by=person)
    if approval.state == "approved":
        outcome = f"Approved by {person.id}. Approving runs nothing: the call runs when the agent repeats it."
    else:
        outcome = f"The yes from {person.id} is on record. Nothing can run until {approval.who} says yes too."
    return _show(approval, outcome, options)


def run_deny(options: Options) -> int:
    person = caller_of(options)
    with open_existing_store(options) as database:
        approval = Approvals(database).deny(options.id, by=person, reason=options.reason)
    return _show(approval, f"Denied by {person.id}. That is final.", options)


def _show(approval: Approval, outcome: str, options: Options) -> int:
    if options.json:
        say_json(asdict(approval))
    else:
        say(f"{approval}\n")
        say_line(outcome)
    return 0
