"""`leastwise lock`"""

from dataclasses import asdict

from leastwise.cli.options import Commands, Options, add_command, policy_file
from leastwise.cli.output import plural, say, say_json, stray_output_to_stderr
from leastwise.core.values import listing
from leastwise.guard import locking, sources
from leastwise.policy.load import read_policy


def register(commands: Commands) -> None:
    summary = (
        "Record each tool's definition in leastwise.lock.\n"
        "A server's tool is offered only while it matches the lock. Review the file, and commit it."
    )
    add_command(commands, "lock", summary, "leastwise lock && git diff leastwise.lock", run)


def run(options: Options) -> int:
    policy, faults = read_policy(policy_file(options))
    with stray_output_to_stderr():
        locked = locking.lock(policy, sources.python_code(policy, policy.tools.values(), faults), faults)
    if options.json:
        say_json({"lock": str(policy.lock_path), **asdict(locked)})
        return 0
    count = len(policy.tools) - len(locked.left_to_host)
    say(f"Locked {plural(count, 'tool')} in {policy_file(options).with_name(policy.lock_path.name)}.")
    for label, names in (
        ("New", locked.added),
        ("Changed", locked.changed),
        ("Left for the host's guard.lock()", locked.left_to_host),
    ):
        if names:
            say(f"{label}: {listing(names, most=len(names))}")
    return 0
