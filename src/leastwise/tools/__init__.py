"""Ways to run a tool. Modules that need `mcp` or Pydantic are imported only when a tool of their kind is used."""
