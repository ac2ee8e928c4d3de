"""Limits on input, each set well above real use. `docs/limits.md` states them for users."""

MIB = 1024 * 1024

POLICY_BYTES = 8 * MIB
POLICY_VALUES = 500_000
POLICY_DEPTH = 32
ALTERNATIVES = 256

MESSAGE_BYTES = 16 * MIB
ARGUMENT_DEPTH = 64
REPEATED_CHECKS = 250_000
RECORDS_PER_CALL = 1_000

RESULT_BYTES = 32 * MIB
SCHEMA_DEPTH = 64
RISKY_PLACES = 10_000
TOOLS_PER_SERVER = 10_000

# Model APIs allow 64 characters, and clients put a prefix such as `mcp__leastwise__` in front.
TOOL_NAME_LENGTH = 48
