"""pycasbin's `FastEnforcer`, indexed by role and tool, so that it evaluates at most one policy line."""

from functools import partial

from casbin import FastEnforcer
from casbin.model import FastModel

from bench.engines import Engine
from bench.workload import ADMIN, REASONS, Request, Rule

ROLE_AND_TOOL = [0, 1]

# It parses the matcher on every call, so the matcher leaves the role and the tool to the index. When the
# index finds no line, the matcher runs once on empty fields, which `p.limit != ""` refuses.
MODEL = f"""
[request_definition]
r = role, tool, caller, owner, amount, reason

[policy_definition]
p = role, tool, limit

[policy_effect]
e = some(where (p.eft == allow))

[matchers]
m = p.limit != "" && (r.owner == r.caller || r.role == "{ADMIN}") \\
    && r.amount <= int(p.limit) && r.reason in {tuple(REASONS)}
"""


def engine(rules: list[Rule]) -> Engine:
    model = FastModel(ROLE_AND_TOOL)
    model.load_model_from_text(MODEL)
    enforcer = FastEnforcer(model, cache_key_order=ROLE_AND_TOOL)
    enforcer.add_function("int", int)
    for rule in rules:
        for role in rule.roles:
            enforcer.add_policy(role, rule.tool, str(rule.limit))

    def prepare(request: Request):
        amount, reason = request.arguments["amount"], request.arguments["reason"]
        return partial(enforcer.enforce, request.role, request.tool, request.caller, request.owner, amount, reason)

    return Engine("pycasbin, a bare decision", prepare, bool)
