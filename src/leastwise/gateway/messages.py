"""Tools and results as MCP has them. Before the 2026-07-28 revision, a structured result had to be an object."""

from leastwise.core.outcomes import Result, text_block
from leastwise.core.values import JsonObject
from leastwise.guard.listing import ListedTool

# Some clients show the model only the structured result, so word of a cut has to be in there too.
CUT_SHORT_KEY = "_cut_short"


def tool_message(tool: ListedTool, is_modern: bool) -> JsonObject:
    listing = {
        "name": tool.name,
        "title": tool.title,
        "description": tool.description,
        "inputSchema": tool.input_schema if is_modern else _for_legacy(tool.input_schema),
        "annotations": tool.annotations,
    }
    output = tool.output_schema
    if output and isinstance(output, dict) and (is_modern or output.get("type") == "object"):
        return listing | {"outputSchema": output if is_modern else _for_legacy(output)}
    return listing


def _for_legacy(schema: JsonObject) -> JsonObject:
    """Older revisions forbid `true` and `false` as a property's schema, and one such tool spoils the whole list."""
    if "properties" not in schema:
        return schema
    spelled_out: dict[bool, JsonObject] = {True: {}, False: {"not": {}}}
    properties = {name: spelled_out[it] if type(it) is bool else it for name, it in schema["properties"].items()}
    return schema | {"properties": properties}


def result_message(result: Result, is_modern: bool) -> JsonObject:
    reply = result.reply
    message: JsonObject = {"content": reply.content, "isError": result.is_error}
    if is_modern:
        message["resultType"] = "complete"
    if reply.structured and type(reply.data) is dict:
        message["structuredContent"] = reply.data | {CUT_SHORT_KEY: reply.cut_short} if reply.cut_short else reply.data
    elif reply.structured and is_modern:
        message["structuredContent"] = reply.data
    elif reply.structured and not reply.content:
        message["content"] = [text_block(reply.text)]
    if result.is_error:
        ours = {"status": result.status, "code": result.code, "approval_id": result.approval_id}
        message["_meta"] = {**(reply.meta or {}), "leastwise": ours}
    elif reply.meta:
        message["_meta"] = reply.meta
    return message


def form_request(key: str, message: str, schema: JsonObject, state: str) -> JsonObject:
    """What a modern client is to answer before it repeats the call."""
    form = {"mode": "form", "message": message, "requestedSchema": schema}
    return {
        "resultType": "input_required",
        "inputRequests": {key: {"method": "elicitation/create", "params": form}},
        "requestState": state,
    }
