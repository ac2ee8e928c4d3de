"""The MCP entrance. It translates; the session decides."""
