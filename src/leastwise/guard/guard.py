"""A policy, loaded and joined to its tools."""

import os
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Self

from leastwise.core.approvals import Approval
from leastwise.core.budgets import Conversation
from leastwise.core.caller import Caller, names_in
from leastwise.core.definitions import Definition
from leastwise.core.party import Party
from leastwise.core.standing import Grant, Suspension
from leastwise.core.world import World
from leastwise.guard import locking, sources, suspensions
from leastwise.guard.announcing import Announcer
from leastwise.guard.approvals import Approvals
from leastwise.guard.asking import Confirm
from leastwise.guard.grants import Grants
from leastwise.guard.session import Session
from leastwise.guard.webhook import Sender
from leastwise.guard.wiring import HostLoaders, Wiring, check_loaders
from leastwise.policy.disk import Disk
from leastwise.policy.faults import Faults
from leastwise.policy.fit import fit
from leastwise.policy.holdings import Holdings
from leastwise.policy.load import read_policy
from leastwise.policy.lockfile import read_lock
from leastwise.store.audit import Audit
from leastwise.store.database import Database
from leastwise.store.history import History
from leastwise.store.ledger import Ledger
from leastwise.store.opening import State, database_for
from leastwise.store.operations import Actor
from leastwise.store.standings import Standings
from leastwise.store.state_file import default_folder
from leastwise.tools.background import Background
from leastwise.tools.in_process import HostTool
from leastwise.tools.servers import Upstream

# Stands for a server's tool that is not in the lock. Its gate refuses every call before this is looked at.
_UNLOCKED = Definition({"name": "", "inputSchema": {"type": "object"}})


class Guard:
    """Holds agents to one policy. Make one for the process and share it between threads and tasks.

    Raises `PolicyError`, with every fault it found, if the policy is wrong or does not fit its tools.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] = "leastwise.yaml",
        *,
        tools: Iterable[HostTool] = (),
        records: HostLoaders | None = None,
        state: State = None,
        on_pending: Callable[[Approval], object] | None = None,
    ) -> None:
        self.policy, faults = read_policy(policy)
        folder, loaders = self.policy.folder, dict(records or {})
        self._database = database = database_for(self.policy.path, state)
        self.background = Background()
        self.approvals, self.grants, self.audit = Approvals(database), Grants(database), History(database)
        webhook = Sender.of(self.policy.webhook, faults) if self.policy.webhook else None
        listeners = [it for it in (on_pending, webhook.send if webhook else None) if it is not None]
        audit, announcer = Audit(database), Announcer(listeners, self.background)
        self._standings = Standings(database)
        self._store_ports = (
            audit,
            self._standings,
            Ledger(database, audit.floods, self.policy.path.name, announcer.announce),
        )
        reserved = [self.policy.path, self.policy.lock_path, default_folder(folder), *database.files()]
        self._disk = Disk(folder, reserved)

        check_loaders(self.policy, loaders, faults)
        code = sources.host_code(self.policy, sources.by_name(tools), faults)
        code |= sources.python_code(self.policy, self.policy.tools.values(), faults)
        upstreams = {name: Upstream(server, folder, self.background) for name, server in self.policy.servers.items()}
        self._wiring = Wiring(self.policy, code, loaders, upstreams, self.background)
        self._assemble(faults)
        self._close = weakref.finalize(self, _shut_down, announcer, self.background, audit, database)

    def _assemble(self, faults: Faults) -> None:
        lock = read_lock(self.policy.lock_path)
        fitted = fit(self.policy, sources.definitions(self.policy, lock, self._wiring.code), faults)
        faults.raise_if_any()
        definitions = dict.fromkeys(self.policy.tools, _UNLOCKED) | fitted
        world = World(self._disk, *self._store_ports, *self._wiring.ports(lock, definitions))
        self._assembled = Holdings(self.policy, definitions), world

    def session(
        self,
        caller: Caller,
        *,
        id: str | None = None,  # noqa: A002
        agent: str | None = None,
        only: Iterable[str] | None = None,
        confirm: Confirm | None = None,
    ) -> Session:
        """What one caller's agent may do. Sessions are cheap: make one for each request if you like.

        `id` names the conversation, for budgets and the audit record. `only` keeps just these of the tools it would
        hold. `confirm` puts an approval to the caller, when it is theirs to give.
        """
        if not isinstance(caller, Caller):
            raise TypeError(f"a session needs a Caller, as in Caller('c1', roles=['support']): got {caller!r}")
        if not all(name is None or isinstance(name, str) for name in (id, agent)):
            raise TypeError("a session's id and agent are strings")
        holdings, world = self._assembled
        reach = holdings.reach(caller.roles, agent, None if only is None else names_in(only, "only"))
        stated = {"tenant": caller.tenant, "agent": agent, "session": id}
        identity = {"caller": caller.id, "roles": caller.roles, "policy": self.policy.digest[:12]}
        identity |= {key: value for key, value in stated.items() if value is not None}
        held, held_with = holdings.of(reach), partial(holdings.with_grants, reach)
        party = Party(caller, Conversation(id, agent), held, held_with, holdings.secrets, identity, world)
        return Session(party, self, holdings, confirm)

    def suspend(
        self,
        *,
        caller: Caller | str | int | None = None,
        agent: str | None = None,
        tool: str | None = None,
        everything: bool = False,
        reason: str | None = None,
        by: Actor = "host",
    ) -> None:
        """Refuse the calls of one caller, agent, tool or set, or all calls, in every process that shares the state."""
        targets = suspensions.targets_of(self.policy, caller, agent, tool, everything)
        suspensions.require_known(self.policy, targets)
        suspensions.suspend(self._database, targets, reason, by)

    def resume(
        self,
        *,
        caller: Caller | str | int | None = None,
        agent: str | None = None,
        tool: str | None = None,
        everything: bool = False,
        by: Actor = "host",
    ) -> None:
        """Lift one suspension. Raises ValueError if there is no such one."""
        suspensions.resume(self._database, suspensions.targets_of(self.policy, caller, agent, tool, everything), by)

    def suspensions(self) -> list[Suspension]:
        return suspensions.current(self._database)

    async def agrants_of(self, caller: Caller) -> tuple[Grant, ...]:
        """The caller's grants that are in force. It is cheap enough to poll."""
        return (self._standings.known(caller) or await self._standings.arun(caller)).grants

    def lock(self) -> locking.Locked:
        """Record every tool's definition, the host's too, in `leastwise.lock`. Later sessions go by it."""
        locked = locking.lock(self.policy, self._wiring.code, Faults(str(self.policy.path)))
        for upstream in self._wiring.upstreams.values():
            upstream.ask_again()
        self._assemble(Faults(str(self.policy.path)))
        return locked

    def close(self) -> None:
        """Stop the servers and close the state. Every later call is refused."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _shut_down(announcer: Announcer, background: Background, audit: Audit, database: Database) -> None:
    announcer.finish()
    # In this order, so that calls which are cut off can still be recorded.
    background.close()
    audit.floods.write_counts()
    database.close()
