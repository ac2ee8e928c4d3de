"""cedarpy, with a parsed policy set for each tool, parsed entities, structured ids and the context as JSON.

Its batch call is left out: an agent's calls arrive one at a time.
"""

import json
from functools import partial

from cedarpy import Entities, PolicySet, is_authorized

from bench.engines import Engine
from bench.workload import ADMIN, ORDERS, REASONS, ROLE_OF, Request, Rule


def engine(rules: list[Rule]) -> Engine:
    policies = {rule.tool: PolicySet.from_str(_policy(rule)) for rule in rules}
    users = [_entity("User", caller, role=role) for caller, role in ROLE_OF.items()]
    orders = [
        _entity("Order", order["id"], owner={"__entity": _uid("User", order["owner"])}) for order in ORDERS.values()
    ]
    entities = Entities.from_json_str(json.dumps(users + orders))

    def prepare(request: Request):
        query = {
            "principal": _uid("User", request.caller),
            "action": _uid("Action", request.tool),
            "resource": _uid("Order", request.arguments["order_id"]),
            "context": json.dumps({name: request.arguments[name] for name in ("amount", "reason")}),
        }
        return partial(is_authorized, query, policies[request.tool], entities)

    return Engine("cedarpy", prepare, lambda result: result.allowed)


def _policy(rule: Rule) -> str:
    return f"""
        permit (principal, action, resource) when {{
            {json.dumps(rule.roles)}.contains(principal.role)
            && (resource.owner == principal || principal.role == "{ADMIN}")
            && context.amount <= {rule.limit}
            && {json.dumps(REASONS)}.contains(context.reason)
        }};
    """


def _uid(kind: str, name: str) -> dict[str, str]:
    return {"type": kind, "id": name}


def _entity(kind: str, name: str, **attributes: object) -> dict[str, object]:
    return {"uid": _uid(kind, name), "attrs": attributes, "parents": []}
