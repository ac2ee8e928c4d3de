"""A server with what the conformance scenarios ask for by name, including what the gateway must not pass on.

It serves stdio, or HTTP if it is given the descriptor of a listening socket.
"""

import base64
import socket
import sys
import warnings

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.message import ServerMessageMetadata

BYTES = base64.b64encode(b"The suite does not decode these.").decode()
IMAGE = {"type": "image", "mimeType": "image/png", "data": BYTES}
EMBEDDED = {"type": "resource", "resource": {"uri": "test://embedded", "mimeType": "text/plain", "text": "Inside."}}
STRING = {"type": "string"}
CACHING = {"ttlMs": 0, "cacheScope": "private"}


def text(words):
    return {"type": "text", "text": words}


def complete(*content, **more):
    return {"resultType": "complete", "content": list(content), **more}


def form(**fields):
    schema = {"type": "object", "properties": fields}
    return {"method": "elicitation/create", "params": {"message": "Fill this in.", "requestedSchema": schema}}


def named(name, **more):
    return {"name": name, "description": "For a conformance scenario.", **more}


def titled(*values):
    return [{"const": value, "title": value.title()} for value in values]


NAME, CONFIRM = form(name=STRING), form(ok={"type": "boolean"})
ROOTS = {"method": "roots/list", "params": {}}
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Say something.")}], "maxTokens": 20},
}
DEFAULTS = form(
    name=STRING | {"default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status=STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
CHOICES = form(
    untitledSingle=STRING | {"enum": ["option1", "option2"]},
    titledSingle=STRING | {"oneOf": titled("value1", "value2")},
    legacyEnum=STRING | {"enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
    untitledMulti={"type": "array", "items": STRING | {"enum": ["option1", "option2"]}},
    titledMulti={"type": "array", "items": {"anyOf": titled("value1", "value2")}},
)

# What each of these tools asks for, round by round.
ROUNDS = {
    "test_sampling": [{"sample": SAMPLE}],
    "test_elicitation": [{"who": form(username=STRING, email=STRING)}],
    "test_elicitation_sep1034_defaults": [{"defaults": DEFAULTS}],
    "test_elicitation_sep1330_enums": [{"choices": CHOICES}],
    "test_streaming_elicitation": [{"user_name": NAME}],
    "test_input_required_result_elicitation": [{"user_name": NAME}],
    "test_input_required_result_sampling": [{"capital_question": SAMPLE}],
    "test_input_required_result_list_roots": [{"client_roots": ROOTS}],
    "test_input_required_result_request_state": [{"confirm": CONFIRM}],
    "test_input_required_result_multiple_inputs": [{"user_name": NAME, "greeting": SAMPLE, "client_roots": ROOTS}],
    "test_input_required_result_multi_round": [{"step1": NAME}, {"step2": form(color=STRING)}],
    "test_input_required_result_tampered_state": [{"confirm": CONFIRM}],
    "test_input_required_result_capabilities": [{"sample": SAMPLE}],
}
RESULTS = {
    "test_simple_text": complete(text("Plain words.")),
    "test_image_content": complete(IMAGE),
    "test_audio_content": complete({"type": "audio", "mimeType": "audio/wav", "data": BYTES}),
    "test_embedded_resource": complete(EMBEDDED),
    "test_multiple_content_types": complete(text("Three kinds."), IMAGE, EMBEDDED),
    "test_error_handling": complete(text("It failed, as it should."), isError=True),
}
SCHEMAS = {
    "test_sampling": {"properties": {"prompt": STRING}},
    "test_elicitation": {"properties": {"message": STRING}},
    "test_custom_headers": {"properties": {"region": STRING | {"x-mcp-header": "Region"}}, "required": ["region"]},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": STRING}}},
        "properties": {"name": STRING, "address": {"$ref": "#/$defs/address"}, "phone": STRING, "email": STRING},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
LOGGING = ("test_tool_with_logging", "test_logging_tool")
OTHERS = ("test_tool_with_progress", "test_missing_capability", "test_reconnection", "test_trigger_tool_change")
TOOLS = list(dict.fromkeys([*RESULTS, *ROUNDS, *SCHEMAS, *LOGGING, *OTHERS]))
LISTED = [named(name, inputSchema={"type": "object", **SCHEMAS.get(name, {})}) for name in TOOLS]
CHANGES = InMemorySubscriptionBus()

PROMPTS = {
    "test_simple_prompt": text("A plain prompt."),
    "test_prompt_with_arguments": text("A prompt with arguments."),
    "test_prompt_with_embedded_resource": EMBEDDED,
    "test_prompt_with_image": IMAGE,
    "test_input_required_result_prompt": text("A prompt that asked first."),
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "A resource."},
    "test://static-binary": {"mimeType": "image/png", "blob": BYTES},
    "test://template/123/data": {"mimeType": "text/plain", "text": "Number 123."},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}


def in_rounds(rounds, params):
    if params.request_state not in (None, *map(str, range(len(rounds)))):
        raise MCPError(types.INVALID_PARAMS, "That state is not one of ours.")
    at = int(params.request_state or 0)
    if rounds[at].keys() <= (params.input_responses or {}).keys():
        at += 1
    if at == len(rounds):
        return complete(text(f"state-ok: {params.input_responses}"))
    return {"resultType": "input_required", "inputRequests": rounds[at], "requestState": str(at)}


async def in_mid_call(rounds, context):
    """Each scenario of the older revisions asks one thing."""
    (request,) = rounds[0].values()
    if request is SAMPLE:
        question, kind = types.CreateMessageRequest.model_validate(request), types.CreateMessageResult
    else:
        question, kind = types.ElicitRequest.model_validate(request), types.ElicitResult
    on_this_stream = ServerMessageMetadata(related_request_id=context.request_id)
    return complete(text(str(await context.session.send_request(question, kind, metadata=on_this_stream))))


async def call_tool(context, params):
    name, session = params.name, context.session
    if name in ROUNDS:
        is_legacy = session.protocol_version < "2026"
        return await in_mid_call(ROUNDS[name], context) if is_legacy else in_rounds(ROUNDS[name], params)
    if name == "test_missing_capability" and session.client_capabilities.sampling is None:
        raise MCPError(-32021, "This tool needs sampling.", {"requiredCapabilities": {"sampling": {}}})
    if name == "test_trigger_tool_change":
        LISTED.append(named(f"added_{len(LISTED)}", inputSchema={"type": "object"}))
        await CHANGES.publish(ToolsListChanged())
    for done in (0, 50, 100):
        if name == "test_tool_with_progress":
            await session.report_progress(done, 100)
            await anyio.sleep(0.05)
        elif name in LOGGING:
            # Unasked, so that it is the gateway that keeps these from the client.
            line = types.LoggingMessageNotificationParams(level="info", data=f"At {done}.")
            await session.send_notification(types.LoggingMessageNotification(params=line), context.request_id)
    return RESULTS.get(name, complete(text("Done.")))


async def get_prompt(_, params):
    if params.name == "test_input_required_result_prompt" and not params.input_responses:
        return in_rounds([{"user_context": form(context=STRING)}], params)
    content = text(str(params.arguments)) if params.name == "test_prompt_with_arguments" else PROMPTS[params.name]
    return {"resultType": "complete", "messages": [{"role": "user", "content": content}]}


async def read_resource(_, params):
    if params.uri not in RESOURCES:
        raise MCPError(types.INVALID_PARAMS, "There is no such resource.", {"uri": params.uri})
    return {"resultType": "complete", "contents": [{"uri": params.uri, **RESOURCES[params.uri]}], **CACHING}


def always(**result):
    async def handler(*_):
        return {"resultType": "complete", **result} if result else {}

    return handler


def new_server():
    templates = [named("numbered", uriTemplate="test://template/{id}/data")]
    return Server(
        "upstream",
        version="1",
        on_list_tools=always(tools=LISTED, **CACHING),
        on_call_tool=call_tool,
        on_subscriptions_listen=ListenHandler(CHANGES),
        on_list_prompts=always(prompts=[named(name) for name in PROMPTS], **CACHING),
        on_get_prompt=get_prompt,
        on_list_resources=always(resources=[named(uri, uri=uri) for uri in RESOURCES], **CACHING),
        on_list_resource_templates=always(resourceTemplates=templates, **CACHING),
        on_read_resource=read_resource,
        on_subscribe_resource=always(),
        on_unsubscribe_resource=always(),
        on_set_logging_level=always(),
        on_completion=always(completion={"values": ["one"]}),
    )


async def main():
    warnings.filterwarnings("ignore", "The logging capability is deprecated")
    server = new_server()
    if sys.argv[1:]:
        listener = socket.socket(fileno=int(sys.argv[1]))
        await uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).serve([listener])
    else:
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
