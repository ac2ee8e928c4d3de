"""Tools on MCP servers. Nothing here imports `mcp` until a server is first needed.

A call goes from its `ServerTool` to the server's `Upstream`, which gives the caller a `Slot` in its pool. The slot
keeps a `Connection` alive, and that speaks MCP through an `Exchange`, over pipes or HTTP.
"""

from leastwise.tools.servers.ports import Gate, ServerTool
from leastwise.tools.servers.upstream import Upstream

__all__ = ["Gate", "ServerTool", "Upstream"]
