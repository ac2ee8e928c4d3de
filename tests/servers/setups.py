from leastwise import Caller
from tests.support.mocks import lock, policy_for


def session_of(guard, name="ann", *roles, tenant=None):
    return guard.session(Caller(name, roles=roles or ["user"], tenant=tenant))


def names(session):
    return [tool.name for tool in session.tools()]


def guard_for(project, server, tools=("pay", "look"), **entry):
    policy = policy_for(server, tools)
    policy["servers"][server.name] |= entry
    lock(project, policy)
    server.reset()
    return project.guard()
