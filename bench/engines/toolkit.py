"""Microsoft's agent-governance-toolkit, which has more than one engine.

Neither of these can compare two fields of a request, or indexes its rules by tool, so each is set up per
tool and caller, with the caller's id as a constant. That keeps them as fast at 1,000 tools as at 5.
"""

import warnings
from functools import partial

from bench.engines import Engine
from bench.workload import ADMIN, REASONS, ROLE_OF, Request, Rule

with warnings.catch_warnings():
    # Importing it warns about the name that the distribution used to have.
    warnings.simplefilter("ignore", DeprecationWarning)
    from agent_control_plane import Condition, ConditionalPermission, PolicyEngine
    from agent_os.policies import PolicyDocument, PolicyEvaluator


def policy_engine(rules: list[Rule]) -> Engine:
    """Its fastest: conditions as Python objects. It answers None, or a text that names no condition."""
    engines = {rule.tool: _policy_engine(rule) for rule in rules}

    def prepare(request: Request):
        arguments = {**request.arguments, "owner": request.owner}
        return partial(engines[request.tool].check_violation, request.caller, request.tool, arguments)

    return Engine("agent-governance-toolkit, PolicyEngine", prepare, lambda violation: violation is None)


def policy_evaluator(rules: list[Rule]) -> Engine:
    """The one that reads policy files. It also builds an audit entry, which it does not store."""
    by_tool = {rule.tool: rule for rule in rules}
    evaluators: dict[tuple[str, str], PolicyEvaluator] = {}

    def prepare(request: Request):
        key = request.tool, request.caller
        if key not in evaluators:
            evaluators[key] = _policy_evaluator(by_tool[request.tool], request.caller)
        context = {**request.arguments, "role": request.role, "owner": request.owner}
        del context["order_id"]  # It deep-copies the context, so it gets only what its rules read.
        return partial(evaluators[key].evaluate, context)

    return Engine("agent-governance-toolkit, PolicyEvaluator", prepare, lambda decision: decision.allowed)


def _policy_engine(rule: Rule) -> PolicyEngine:
    engine = PolicyEngine()
    bounds = [Condition("args.amount", "lte", rule.limit), Condition("args.reason", "in", REASONS)]
    for caller, role in ROLE_OF.items():
        if role in rule.roles:
            owns = [] if role == ADMIN else [Condition("args.owner", "eq", caller)]
            engine.add_conditional_permission(caller, ConditionalPermission(rule.tool, bounds + owns))
    return engine


def _policy_evaluator(rule: Rule, caller: str) -> PolicyEvaluator:
    # A rule has a single condition, so "all of these" is written as a denial for each.
    denials = [("role", "not_in", rule.roles), ("amount", "gt", rule.limit), ("reason", "not_in", REASONS)]
    if ROLE_OF[caller] != ADMIN:
        denials.append(("owner", "ne", caller))
    document = PolicyDocument(
        name=rule.tool,
        rules=[
            {"name": field, "condition": {"field": field, "operator": test, "value": value}, "action": "deny"}
            for field, test, value in denials
        ],
        defaults={"action": "allow"},
    )
    return PolicyEvaluator([document])
