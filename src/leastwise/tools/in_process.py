"""Tools that run in this process: typed functions and `Tool`s."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jsonschema_rs
lazy import pydantic_core

from leastwise.core import limits
from leastwise.core.definitions import Definition
from leastwise.core.outcomes import Reply, text_block, withheld
from leastwise.core.values import JsonObject
from leastwise.core.world import Run
from leastwise.tools.background import Background
from leastwise.tools.callee import Callee
from leastwise.tools.rows import with_named_rows
from leastwise.tools.tool import Tool
lazy from leastwise.tools.signatures import Signature

type HostTool = Tool | Callable[..., Any]


@dataclass(frozen=True)
class Code:
    """A tool's definition, and the function that takes its checked arguments."""

    definition: Definition
    run: Callable[[JsonObject], Any]
    is_async: bool

    @staticmethod
    def of(tool: HostTool) -> Code:
        """Raises TypeError, with the reason, if the tool cannot be described."""
        function = tool.run if isinstance(tool, Tool) else tool
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("it yields, and a tool must return its whole result")
        if not callable(function):
            raise TypeError(f"it is a value of type {type(function).__name__}, which cannot be called")
        if not isinstance(tool, Tool):
            signature = Signature(tool)
            return Code(signature.definition, signature.call, inspect.iscoroutinefunction(tool))
        listing = {"name": tool.name, "description": tool.description, "inputSchema": dict(tool.input_schema)}
        if tool.output_schema is not None:
            listing["outputSchema"] = dict(tool.output_schema)
        # Through JSON, so that the host's later changes to its own schema change nothing here.
        return Code(
            Definition(json.loads(json.dumps(listing, allow_nan=False))),
            tool.run,
            inspect.iscoroutinefunction(tool.run),
        )


class InProcessTool:
    def __init__(self, code: Code, background: Background, timeout: float, *, must_time_out: bool) -> None:
        self._callee = Callee(code.run, background, timeout, is_async=code.is_async, must_time_out=must_time_out)
        self._output_schema = code.definition.listing.get("outputSchema")

    def run(self, request: Run) -> Reply:
        return self._reply(self._callee.run(request.arguments))

    async def arun(self, request: Run) -> Reply:
        return self._reply(await self._callee.arun(request.arguments))

    def _reply(self, value: object) -> Reply:
        strangers: list[type] = []
        try:
            named = value if type(value) is str else with_named_rows(value)
            unknown = partial(_named_or_noted, strangers)
            encoded = pydantic_core.to_json(named, bytes_mode="base64", inf_nan_mode="strings", fallback=unknown)
            if len(encoded) > limits.RESULT_BYTES:
                raise withheld(f"it is over the limit of {limits.RESULT_BYTES // limits.MIB} MiB")
            data = pydantic_core.from_json(encoded)
        except (ValueError, RecursionError) as error:
            # The error's own text may quote the result, which the audit record must not hold.
            if strangers:
                fix = "the tool must return a dict, a dataclass or a Pydantic model in its place"
                reason = f"it holds a value of type {strangers[0].__name__} that JSON cannot hold, so {fix}"
                raise withheld(reason) from error
            raise withheld(f"it is a {type(value).__name__} that JSON cannot hold, or is nested too deep") from error
        is_promised = self._output_schema is not None
        if is_promised and not self._promise.is_valid(data):
            raise withheld("it does not fit the tool's own output schema")
        text = data if type(data) is str else encoded.decode()
        return Reply([text_block(text)], data, type(data) is dict or is_promised)

    @cached_property
    def _promise(self) -> jsonschema_rs.Validator:
        return jsonschema_rs.validator_for(self._output_schema or {}, offline=True, validate_formats=False)


def _named_or_noted(strangers: list[type], item: object) -> object:
    """The serializer turns whatever this raises into text, so the type is handed back on the side."""
    if (named := with_named_rows(item)) is item:
        strangers.append(type(item))
        raise TypeError
    return named
