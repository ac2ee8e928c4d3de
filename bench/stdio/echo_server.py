"""An MCP server for both protocol eras that does next to nothing. Run as a script.

Its tools declare no output schema, which FastMCP's shared client would spend time validating against.
"""

import json
import os
import sys
from functools import cache

LEGACY, MODERN = "2025-11-25", "2026-07-28"
CAPABILITIES = {"tools": {}}
CACHING = {"ttlMs": 3_600_000, "cacheScope": "public"}
TOOLS = [
    {
        "name": "echo",
        "description": "Return the text.",
        "inputSchema": {
            "type": "object",
            "properties": {"text": {"type": "string"}},
            "required": ["text"],
        },
    },
    {
        "name": "rows",
        "description": "Return many rows.",
        "inputSchema": {"type": "object", "properties": {}},
    },
]
# With the copy as text that servers send beside structured content, this many make a 1 MB message.
ROW_COUNT = 5_900


def rows() -> dict:
    return {
        "rows": [
            {"id": number, "owner": f"c{number % 12}", "status": "open", "total": number / 4, "paid": True}
            for number in range(ROW_COUNT)
        ]
    }


def _complete(**fields: object) -> str:
    return json.dumps({"resultType": "complete", **fields})


@cache
def _rows_result() -> str:
    return _complete(content=[{"type": "text", "text": json.dumps(rows())}], structuredContent=rows())


def _result(method: str, params: dict) -> str | None:
    match method:
        case "tools/call" if params["name"] == "echo":
            return _complete(content=[{"type": "text", "text": params["arguments"]["text"]}])
        case "tools/call" if params["name"] == "rows":
            return _rows_result()
        case "tools/list":
            return _complete(tools=TOOLS, **CACHING)
        case "server/discover":
            return _complete(supportedVersions=[MODERN], capabilities=CAPABILITIES, **CACHING)
        case "initialize":
            about = {"name": "echo", "version": "1"}
            return json.dumps({"protocolVersion": LEGACY, "capabilities": CAPABILITIES, "serverInfo": about})
    return None


def serve() -> None:
    with os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as output:
        for line in sys.stdin.buffer:
            request = json.loads(line)
            if "id" not in request:
                continue
            result = _result(request["method"], request.get("params", {}))
            body = f'"result":{result}' if result else '"error":{"code":-32601,"message":"Method not found"}'
            output.write(f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{body}}}\n'.encode())
            output.flush()


if __name__ == "__main__":
    serve()
