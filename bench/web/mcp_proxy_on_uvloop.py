"""The `mcp-proxy` command, on the event loop that Leastwise uses. Run as a script, in its own environment.

It always answers in JSON, and uvicorn picks httptools, which is installed beside it. It does less than
Leastwise: it checks no token and no policy, and records nothing.
"""

import asyncio

import uvloop
from mcp_proxy.__main__ import main

if __name__ == "__main__":
    asyncio.run = uvloop.run  # It has no option for this.
    main()
