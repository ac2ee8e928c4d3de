"""`files` tools: read, list, search and write beneath a folder."""
