"""From a server's result to a reply."""

from collections.abc import Callable

from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from leastwise.core.masking import mask_json
from leastwise.core.outcomes import Reply, withheld
from leastwise.core.values import JsonObject
from leastwise.tools.servers.failures import ServerError

_RESERVED_META = ("leastwise", "io.modelcontextprotocol/")


def reply_in(result: JsonObject, credentials: Callable[[], list[str]]) -> Reply:
    if result.get("resultType", "complete") != "complete":
        raise ServerError("it started a task, or gave some other result that is not a plain one")
    is_error = bool(result.get("isError"))
    if is_error:
        result = mask_json(result, credentials())
    content, data, meta = result.get("content"), result.get("structuredContent"), result.get("_meta")
    content = [] if content is None else content
    if not _is_content(content):
        raise withheld("it is not a valid MCP result")
    own_meta = {k: v for k, v in meta.items() if not k.startswith(_RESERVED_META)} if type(meta) is dict else None
    return Reply(content, data, data is not None, is_error, own_meta or None)


def _is_content(content: object) -> bool:
    """Checked here, since the SDK would refuse it only after the call is on record as a success, and would log it."""
    if type(content) is list and all(map(_is_plain_text, content)):
        return True
    try:
        # The modern model would pass anything, as a request for input. The blocks are the same in both.
        validate_server_result("tools/call", LATEST_HANDSHAKE_VERSION, {"content": content})
    except ValueError:
        return False
    return True


def _is_plain_text(block: object) -> bool:
    return type(block) is dict and len(block) == 2 and block.get("type") == "text" and type(block.get("text")) is str
