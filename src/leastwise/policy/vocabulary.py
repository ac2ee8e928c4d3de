"""Every key that a policy may hold, by where it stands."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keys:
    known: tuple[str, ...]
    unsupported: tuple[str, ...] = ()
    """Keys of features that this version lacks. A rule that nothing enforces must not load."""


EFFECTS = ("read", "write", "delete", "send")

POLICY = Keys(
    ("version", "servers", "records", "tools", "sets", "roles", "agents", "approvals", "identity"),
    unsupported=("expires", "databases", "tests"),
)

LOGIN_KEYS = ("scopes", "issuer", "client_id", "client_secret")
LOCAL_KEYS = ("command", "env", "sandbox")
REMOTE_KEYS = ("url", "insecure", "headers", "auth", *LOGIN_KEYS)
SERVER = Keys((*LOCAL_KEYS, *REMOTE_KEYS, "roles", "shared", "pool"))
CREDENTIALS = Keys(("env", "headers", "auth", *LOGIN_KEYS))
POOL = Keys(("max", "idle"))

RECORD = Keys(("load", "belongs", "timeout"))
LOAD = Keys(("tool", "arg"))

LAYER = Keys(("args", "ask", "budget", "result"))
TOOL = Keys(
    ("python", "server", "name", "effect", "description", "timeout", "sandbox", *LAYER.known),
    unsupported=("sql", "database", "http", "files", "command", "outbox"),
)
SET = Keys(("tools", "server", "effect", "timeout", *LAYER.known))
ASK = Keys(("unless", "approvers", "self", "ttl"))
BUDGET = Keys(("sum", "max", "calls", "per", "by"))
RESULT = Keys(("record", "rows", "max_rows", "fields", "max_bytes"))

ROLE = Keys(("tools", "grantable", "narrow", "records"))
AGENT = Keys(("tools",))

APPROVALS = Keys(("webhook",))
WEBHOOK = Keys(("url", "secret"))

VALUE_BOUNDS = ("one_of", "min", "max", "max_length", "matches", "hosts", "domains")
BOUNDS = (*VALUE_BOUNDS, "under", "except", "folders", "record", "each", "fields", "total")
SCHEMA_KEYS = ("type", "description", "default")
ARGUMENT = Keys((*BOUNDS, "bind", "optional", "secret", "unbounded", *SCHEMA_KEYS), unsupported=("origin",))
TOTAL = Keys(("min", "max"))
