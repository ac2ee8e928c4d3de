"""From a policy file to checked, compiled rules. Nothing here imports `mcp` or Pydantic, or runs a tool's code."""
