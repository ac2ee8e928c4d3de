"""The `mcp-proxy` command, on the event loop that Leastwise uses. Run as a script, in its own environment.

It always answers in JSON, and uvicorn picks httptools, which is installed beside it. It does less than
Leastwise: it checks no token and no policy, and records nothing.
"""

import asyncio
from functools import partial

import uvloop
from mcp_proxy.__main__ import main

if __name__ == "__main__":
    asyncio.run = partial(asyncio.run, loop_factory=uvloop.new_event_loop)  # It has no option for this.
    main()
