"""Claims become a caller, in the shapes that providers give them."""

import pytest

from leastwise import Caller
from tests.identity.door import AGENTS

pytestmark = pytest.mark.anyio

BY_GROUP = {"from": "groups", "map": {"g-1": "support", "g-2": ["support", "billing"], "7": "billing"}}


@pytest.mark.parametrize(
    ("source", "claims", "roles"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["support"]}}, ["support"]),
        ("realm_access.roles", {"realm_access.roles": ["support"], "realm_access": "roles"}, []),
        ("https://example.com/roles", {"https://example.com/roles": ["support"]}, ["support"]),
        ({"from": ["access", "my.client"]}, {"access": {"my.client": ["support"]}}, ["support"]),
        ("cognito:groups", {"cognito:groups": ["support"]}, ["support"]),
        ("scope", {"scope": "support  billing"}, ["billing", "support"]),
        ("scp", {"scp": ["support"]}, ["support"]),
        ("groups", {"groups": "not support"}, ["not support"]),
        ("groups", {}, []),
        (BY_GROUP, {"groups": ["g-1", "g-3", "billing"]}, ["support"]),
        (BY_GROUP, {"groups": "g-2"}, ["billing", "support"]),
        (BY_GROUP, {"groups": [7]}, ["billing"]),
    ],
)
async def test_roles_come_from_where_the_policy_says(door, provider, source, claims, roles):
    door.load(identity=provider.section(claims={"roles": source}))
    assert list((await door.admits(provider.mint(**claims))).caller.roles) == roles


@pytest.mark.parametrize("roles", [True, {"support": False}, [["support"]], ["support", None]], ids=str)
async def test_roles_of_another_shape_are_refused(door, provider, roles):
    await door.refuses(provider.mint(roles=roles), "`roles`")


async def test_the_id_tenant_agent_and_attributes_are_mapped(door, provider):
    attrs = {"regions": "org.regions", "limit": "limit", "desk": "desk"}
    claims = {"id": "uid", "roles": "roles", "tenant": "org.id", "agent": "azp", "attrs": attrs}
    door.load(identity=provider.section(claims=claims))
    bearer = await door.admits(provider.mint(uid=42, org={"id": "acme", "regions": ["eu"]}, azp="cli", limit=0))
    assert (bearer.caller, bearer.agent) == (Caller("42", [], "acme", {"regions": ["eu"], "limit": 0}), "cli")


@pytest.mark.parametrize("key", ["id", "tenant", "agent"])
async def test_a_mapped_name_that_is_missing_or_odd_is_refused(door, provider, key):
    door.load(identity=provider.section(claims={"roles": "roles", key: "name"}))
    await door.admits(provider.mint(name="auth0|Zoë 1"))
    for value in (None, "", " ", True, 1.5, ["a"], {"a": 1}, "a\nb", "a\0", "\ud800", "a" * 1001):
        await door.refuses(provider.mint(name=value), "claim `name`")


@pytest.mark.parametrize(
    ("source", "known", "unknown"),
    [({"from": "azp", "map": {"client-1": "helpdesk"}}, "client-1", "reports"), ("azp", "helpdesk", "client-1")],
)
async def test_a_client_must_stand_for_one_of_the_policys_agents(door, provider, source, known, unknown):
    door.load(identity=provider.section(claims={"roles": "roles", "agent": source}), **AGENTS)
    assert (await door.admits(provider.mint(azp=known))).agent == "helpdesk"
    await door.refuses(provider.mint(azp=unknown), "no agent")
