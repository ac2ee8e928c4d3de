"""One caller's use of a guard."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from leastwise.core import advertise
from leastwise.core.call import Party, call, decide
from leastwise.core.caller import Caller
from leastwise.core.outcomes import Decision, Result, Stop
from leastwise.core.rules import Effect
from leastwise.core.values import JsonObject, listing, printable
from leastwise.core.world import Scope
from leastwise.guard.drivers import adrive, drive

if TYPE_CHECKING:
    from leastwise.guard.guard import Guard

logger = logging.getLogger("leastwise")

Arguments = Mapping[str, Any] | None


@dataclass(frozen=True)
class ListedTool:
    """A tool as the model is shown it: with its bounds, and without the arguments that are bound."""

    name: str
    description: str
    input_schema: JsonObject
    output_schema: JsonObject | None
    effect: Effect
    title: str | None
    annotations: JsonObject


class Session:
    def __init__(self, party: Party, guard: "Guard") -> None:
        self._party = party
        self._guard = guard

    @property
    def caller(self) -> Caller:
        return self._party.caller

    @property
    def held(self) -> list[str]:
        """The names of the tools that the policy gives this session, whether or not their servers are up."""
        return list(self._party.held)

    def decide(self, tool: str, arguments: Arguments = None) -> Decision:
        """What would happen to this call. It runs only the loaders of records, and records nothing."""
        return drive(decide(self._party, tool, arguments)).decision

    async def adecide(self, tool: str, arguments: Arguments = None) -> Decision:
        return (await adrive(decide(self._party, tool, arguments))).decision

    def call(self, tool: str, arguments: Arguments = None) -> Result:
        """Check the call, record it and run it. A refusal or a failure is a result, not an exception."""
        return drive(call(self._party, tool, arguments))

    async def acall(self, tool: str, arguments: Arguments = None) -> Result:
        return await adrive(call(self._party, tool, arguments))

    def tools(self) -> list[ListedTool]:
        """The tools to show the model. Those that are withheld, or whose server is down, are logged and left out."""
        return self._listed(self._guard.background.run(self._unavailable()) if self._party.world.gates else set())

    async def atools(self) -> list[ListedTool]:
        return self._listed(await self._unavailable())

    async def _unavailable(self) -> set[str]:
        gates = {name: gate for name, gate in self._party.world.gates.items() if name in self._party.held}
        answers = await asyncio.gather(*(gate.arun(None) for gate in gates.values()), return_exceptions=True)
        by_cause: dict[str, list[str]] = {}
        for name, answer in zip(gates, answers, strict=True):
            if isinstance(answer, Stop):
                by_cause.setdefault(str(answer), []).append(name)
            elif answer is not None:
                raise answer
        for cause, names in by_cause.items():
            logger.warning("Not offering %s: %s", listing(names), printable(cause))
        return {name for names in by_cause.values() for name in names}

    def _listed(self, unavailable: set[str]) -> list[ListedTool]:
        scope = Scope(self.caller, self._party.world.files, {})
        return [
            ListedTool(
                name=name,
                description=self._guard.policy.tools[name].description or held.definition.text("description") or "",
                input_schema=advertise.input_schema(held, scope),
                output_schema=advertise.output_schema(held),
                effect=held.effect,
                title=held.definition.text("title"),
                annotations=advertise.annotations(held),
            )
            for name, held in self._party.held.items()
            if name not in unavailable
        ]
