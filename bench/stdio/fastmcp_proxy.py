"""FastMCP's proxy in front of the command given, in its fastest form. Run as a script.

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


async def serve(command: str, *arguments: str) -> None:
    async with Client(StdioTransport(command, list(arguments), keep_alive=False)) as upstream:
        await create_proxy(upstream).run_stdio_async(show_banner=False)


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
