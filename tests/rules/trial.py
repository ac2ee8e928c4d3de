"""One tool under one rule, tried through the library."""

from leastwise import Caller
from tests.support.spies import Spy

TEXT = {"type": "string"}
NUMBER = {"type": "number"}


def list_of(items):
    return {"type": "array", "items": items}


def object_of(**properties):
    return {"type": "object", "properties": properties}


class Trial:
    """The tool is `act`. Unless `roles` says otherwise, the caller is c1 in the one role that holds it."""

    def __init__(self, project, schema, args, *, caller=None, roles=None, records=None, loaders=None, **keys):
        self.spy = Spy("act", schema, returns=keys.pop("returns", "done"))
        policy = {
            "records": records or {},
            "tools": {"act": {"effect": "read", "args": args, **keys}},
            "roles": roles or {"user": {"tools": ["act"]}},
        }
        self.guard = project.guard(policy, tools=[self.spy], records=loaders)
        self.session = self.guard.session(Caller(**{"id": "c1", "roles": list(policy["roles"]), **(caller or {})}))

    @property
    def schema(self):
        return self.session.tools()[0].input_schema

    def runs(self, **arguments):
        """The arguments that the tool was given."""
        before = len(self.spy.calls)
        result = self.session.call("act", arguments)
        assert (result.status, len(self.spy.calls)) == ("ok", before + 1), result
        return self.spy.calls[-1]

    def refuses(self, code="out_of_bounds", /, **arguments):
        """The words that the model reads."""
        before = len(self.spy.calls)
        result = self.session.call("act", arguments)
        assert len(self.spy.calls) == before, f"the tool ran with {self.spy.calls[-1]}"
        assert result.code == code, result
        return result.text

    def asks(self, **arguments):
        decision = self.session.decide("act", arguments)
        assert decision.verdict == "ask", decision
        self.refuses("approval_required", **arguments)
