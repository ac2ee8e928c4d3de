"""FastMCP's proxy in front of the command given, in its fastest form. Run as a script, after `stdio` or `http`.

It shares one connected client, where its default opens one for each request, and it gets the event loop
that Leastwise uses. It does less than Leastwise: it checks no policy and records nothing.
"""

import os
import sys

# FastMCP reads its settings when it is imported.
os.environ.update(FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_TELEMETRY_MODE="off", FASTMCP_LOG_LEVEL="ERROR")

import uvloop
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

# Event streams are slower, and so is stateless mode, which sets up a session for each handshake-era request.
FASTEST_HTTP = {
    "json_response": True,
    "stateless_http": False,
    "host_origin_protection": False,
    "uvicorn_config": {
        "http": "httptools",
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
        "date_header": False,
    },
}


async def serve(transport: str, command: str, *arguments: str) -> None:
    async with Client(StdioTransport(command, list(arguments), keep_alive=False)) as upstream:
        proxy = create_proxy(upstream)
        if transport == "stdio":
            await proxy.run_stdio_async(show_banner=False)
        else:
            await proxy.run_http_async(show_banner=False, host="127.0.0.1", port=0, **FASTEST_HTTP)


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
