"""`leastwise tools`"""

from dataclasses import asdict
from typing import Any

from leastwise.cli.options import Commands, Options, add_caller, add_command, open_session
from leastwise.cli.output import say, say_json, say_row
from leastwise.core.values import as_members, listing, shorten, to_json
from leastwise.guard.session import ListedTool

_WORDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
    "pattern": "matching {}",
    "default": "by default {}",
}


def register(commands: Commands) -> None:
    summary = "Show the tools that a caller's model would see."
    add_caller(add_command(commands, "tools", summary, "leastwise tools --as c1 --role support", run))


def run(options: Options) -> int:
    with open_session(options) as (_, session):
        tools = session.tools()
    if options.json:
        say_json([asdict(tool) for tool in tools])
    elif not tools:
        say("No tools.")
    else:
        for tool in tools:
            _show(tool)
    return 0 if len(tools) == len(session.held) else 1


def _show(tool: ListedTool) -> None:
    say_row([f"{tool.name} ({tool.effect})", shorten(" ".join(tool.description.split()), 100)], [0])
    arguments, required = tool.input_schema["properties"], tool.input_schema.get("required", ())
    width = max(map(len, arguments), default=0) + 1
    for name, schema in arguments.items():
        say_row(["", name if name in required else f"{name}?", _in_words(schema)], [0, width])


def _in_words(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        kind = f"one of {listing(map(to_json, schema['enum']))}"
    elif "anyOf" in schema:
        kind = " or ".join(map(_in_words, schema["anyOf"]))
    elif schema.get("type") == "array":
        kind = f"list of ({_in_words(schema.get('items'))})"
    else:
        kind = " or ".join(map(str, as_members(schema.get("type", "object" if "$ref" in schema else "any"))))
    bounds = [words.format(schema[key]) for key, words in _WORDS.items() if schema.get(key) is not None]
    return ". ".join(filter(None, [", ".join([kind, *bounds]), " ".join(schema.get("description", "").split())]))
