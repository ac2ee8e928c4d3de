"""`http` tools: one fixed request, to one origin."""
