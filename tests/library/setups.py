"""The smallest policies that put one tool in a caller's hands."""

from functools import wraps

from leastwise import Caller

USER = Caller("c1", roles=["user"])
OWN_ORDERS = {"order": {"belongs": {"owner": "caller.id"}}}

# Only a broken run waits this long.
PATIENCE = 30


def policy_for(name, rule=None, **sections):
    return {"tools": {name: {"effect": "read", **(rule or {})}}, "roles": {"user": {"tools": [name]}}, **sections}


def guard_for(project, tool, **rule):
    described = getattr(tool, "tool", tool)
    return project.guard(policy_for(getattr(described, "name", None) or tool.__name__, rule), tools=[tool])


def session_for(project, tool, **rule):
    return guard_for(project, tool, **rule).session(USER)


def session_of(project, target, **rule):
    return project.guard(policy_for("run", {"python": target, **rule})).session(USER)


def as_sync(function):
    return function


def as_async(function):
    @wraps(function)
    async def wrapper(*arguments, **named):
        return function(*arguments, **named)

    return wrapper
