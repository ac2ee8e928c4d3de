"""From a verified token's claims to the caller that they describe."""

from leastwise.core.caller import Caller
from leastwise.core.values import JsonObject, as_id, shorten, visible
from leastwise.gateway.identity.bearer_types import BadToken, Bearer
from leastwise.policy.identity import Claim, Claims

# Only these are split. Elsewhere the one group `not admin` would give the role `admin`.
_SPACE_SEPARATED = ("scope", "scp")
_LONGEST_NAME = 1000


def bearer_from(payload: JsonObject, claims: Claims, expires: float) -> Bearer:
    tenant = _name(payload, claims.tenant) if claims.tenant else None
    attrs = {name: value for name, claim in claims.attrs.items() if (value := _value(payload, claim)) is not None}
    caller = Caller(_name(payload, claims.id), _roles(payload, claims.roles), tenant, attrs)
    return Bearer(caller, _agent(payload, claims.agent) if claims.agent else None, expires)


def quoted(value: object) -> str:
    """Something that a stranger wrote, fit for a log."""
    return f"`{visible(shorten(value, 120))}`" if isinstance(value, str) else "(missing, or not text)"


def _value(payload: JsonObject, claim: Claim) -> object:
    value: object = payload
    for step in claim.path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _name(payload: JsonObject, claim: Claim) -> str:
    name = as_id(_value(payload, claim))
    if name is None or not name.strip() or len(name) > _LONGEST_NAME or not name.isprintable():
        raise BadToken(f"the JWT's claim `{claim}` is missing, or is not an integer or one line of text")
    return name


def _agent(payload: JsonObject, claim: Claim) -> str:
    name = _name(payload, claim)
    if claim.table is None:
        return name
    if name not in claim.table:
        raise BadToken(f"the JWT's claim `{claim}` is {quoted(name)}, which stands for no agent in the policy")
    return claim.table[name][0]


def _roles(payload: JsonObject, claim: Claim) -> list[str]:
    value = _value(payload, claim)
    if value is None:
        return []  # Providers leave the claim out for someone who has no role.
    if isinstance(value, str) and claim.path[-1] in _SPACE_SEPARATED:
        value = value.split(" ")
    items = value if isinstance(value, list) else [value]
    if not all(type(item) in (str, int) for item in items):
        raise BadToken(f"the JWT's claim `{claim}` is not a name or a list of names")
    names = [str(item) for item in items if item != ""]
    return names if claim.table is None else [role for name in names for role in claim.table.get(name, ())]
