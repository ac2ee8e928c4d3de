"""A policy, loaded and joined to its tools."""

import os
import weakref
from collections.abc import Iterable
from typing import Self

from leastwise.core.call import Party
from leastwise.core.caller import Caller, names_in
from leastwise.core.definitions import Definition
from leastwise.core.world import World
from leastwise.guard import locking, sources
from leastwise.guard.session import Session
from leastwise.guard.wiring import HostLoaders, Wiring, check_loaders
from leastwise.policy.disk import Disk
from leastwise.policy.faults import Faults
from leastwise.policy.fit import fit
from leastwise.policy.holdings import Holdings
from leastwise.policy.load import read_policy
from leastwise.policy.lockfile import read_lock
from leastwise.store.audit import Audit
from leastwise.store.database import Database
from leastwise.store.sqlite import SQLite
from leastwise.store.state_file import default_folder, files_of, state_path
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
        state: str | os.PathLike[str] | None = None,
    ) -> None:
        self.policy, faults = read_policy(policy)
        folder, loaders = self.policy.folder, dict(records or {})
        database, self.background = SQLite(state_path(self.policy.path, state)), Background()
        self.audit = Audit(database)
        reserved = [self.policy.path, self.policy.lock_path, default_folder(folder), *files_of(database.path)]
        self._disk = Disk(folder, reserved)

        check_loaders(self.policy, loaders, faults)
        code = sources.host_code(self.policy, sources.by_name(tools), faults)
        code |= sources.python_code(self.policy, self.policy.tools.values(), faults)
        upstreams = {name: Upstream(server, folder, self.background) for name, server in self.policy.servers.items()}
        self._wiring = Wiring(self.policy, code, loaders, upstreams, self.background)
        self._assemble(faults)
        self._close = weakref.finalize(self, _shut_down, self.background, database)

    def _assemble(self, faults: Faults) -> None:
        lock = read_lock(self.policy.lock_path)
        fitted = fit(self.policy, sources.definitions(self.policy, lock, self._wiring.code), faults)
        faults.raise_if_any()
        definitions = dict.fromkeys(self.policy.tools, _UNLOCKED) | fitted
        world = World(self._disk, self.audit, *self._wiring.ports(lock, definitions))
        self._assembled = Holdings(self.policy, definitions), world

    def session(
        self,
        caller: Caller,
        *,
        id: str | None = None,  # noqa: A002
        agent: str | None = None,
        only: Iterable[str] | None = None,
    ) -> Session:
        """What one caller's agent may do. Sessions are cheap: make one for each request if you like.

        `id` names the conversation in the audit record. `only` keeps just these of the tools it would hold.
        """
        if not isinstance(caller, Caller):
            raise TypeError(f"a session needs a Caller, as in Caller('c1', roles=['support']): got {caller!r}")
        if not all(name is None or isinstance(name, str) for name in (id, agent)):
            raise TypeError("a session's id and agent are strings")
        holdings, world = self._assembled
        held = holdings.of(caller.roles, agent, None if only is None else names_in(only, "only"))
        stated = {"tenant": caller.tenant, "agent": agent, "session": id}
        identity = {"caller": caller.id, "roles": caller.roles, "policy": self.policy.digest[:12]}
        identity |= {key: value for key, value in stated.items() if value is not None}
        return Session(Party(caller, held, holdings.secrets, identity, world), self)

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


def _shut_down(background: Background, database: Database) -> None:
    # In this order, so that calls which are cut off can still be recorded.
    background.close()
    database.close()
