"""Tools as a model is shown them."""

from collections.abc import Mapping
from dataclasses import dataclass

from leastwise.core import advertise
from leastwise.core.rules import Effect, Held
from leastwise.core.values import JsonObject
from leastwise.core.world import Scope
from leastwise.policy.model import Policy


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


def listed(policy: Policy, holding: Mapping[str, Held], scope: Scope) -> list[ListedTool]:
    return [
        ListedTool(
            name=name,
            description=policy.tools[name].description or held.definition.text("description") or "",
            input_schema=advertise.input_schema(held, scope),
            output_schema=advertise.output_schema(held),
            effect=held.effect,
            title=held.definition.text("title"),
            annotations=advertise.annotations(held),
        )
        for name, held in holding.items()
    ]
