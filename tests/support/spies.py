"""A tool that remembers what it was given, so that a test can show that it did not run."""

from leastwise import Tool


class Spy:
    def __init__(self, name, properties=None, *, required=(), returns="done", **schema):
        """`properties` maps each argument to its JSON Schema, or just to its type's name."""
        described = {key: {"type": it} if isinstance(it, str) else it for key, it in (properties or {}).items()}
        schema = {"type": "object", "properties": described, "required": list(required), **schema}
        self.tool = Tool(name, input_schema=schema, run=self._run)
        self.calls = []
        self._returns = returns

    def _run(self, arguments):
        self.calls.append(arguments)
        return self._returns
