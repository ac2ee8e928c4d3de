"""Only a current token that the provider signed for us passes."""

import time

import jwt
import pytest

from leastwise import Caller
from leastwise.gateway.identity.bearers import resource_metadata
from tests.support.provider import AUDIENCE, Key, Provider

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("algorithm", ["RS256", "PS256", "ES256", "EdDSA"])
async def test_a_signed_token_stands_for_its_subject(door, provider, algorithm):
    provider.rotate(algorithm)
    token = provider.mint(roles=["support"], aud=["account", AUDIENCE])
    bearer = await door.admits(token)
    assert (bearer.caller, bearer.agent) == (Caller("c1", ["support"]), None)
    assert await door.admits(token) is bearer
    assert provider.fetches == 1


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"iss": "https://other.example.com\x1b[2J"}, "issuer"),
        ({"iss": None}, "issuer"),
        ({"aud": "another-service"}, "Audience"),
        ({"aud": AUDIENCE + "/more"}, "Audience"),
        ({"aud": None}, "aud"),
        ({"exp": None}, "exp"),
        ({"exp": "soon"}, "exp"),
        ({"exp": float("inf")}, "refused"),
        ({"exp": 10**400}, "refused"),
        ({"lasts": -11}, "expired"),
        ({"nbf": 2**40}, "not yet valid"),
        ({"padding": "x" * 20_000}, "characters"),
        ({"headers": {"crit": ["unheard-of"]}}, "well-formed"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_signed_token_that_is_not_for_us_now_is_refused(door, provider, claims, cause):
    await door.refuses(provider.mint(**claims), cause)


async def test_a_providers_clock_may_be_a_little_ahead(door, provider):
    await door.admits(provider.mint(nbf=int(time.time()) + 5, iat=int(time.time()) + 60))


async def test_a_token_that_was_seen_before_still_expires(door, provider, clock):
    token = provider.mint(lasts=60)
    assert (await door.admits(token)).expires == pytest.approx(time.time() + 70, abs=5)
    clock.advance(seconds=70)
    await door.refuses(token, "expired")


async def test_another_key_cannot_sign_under_the_providers_key_id(door, provider):
    await door.refuses(provider.mint(key=Key(), headers={"kid": provider.keys[0].id}), "Signature")
    await door.refuses(provider.mint(key=Key("EdDSA"), headers={"kid": provider.keys[0].id}), "algorithm")


@pytest.mark.parametrize(("algorithm", "secret"), [("none", None), ("HS256", "s" * 32)])
async def test_a_token_with_no_public_key_is_refused_without_a_fetch(door, provider, algorithm, secret):
    claims = jwt.decode(provider.mint(), options={"verify_signature": False})
    key = secret and jwt.PyJWK({"kty": "oct", "k": secret * 2})
    await door.refuses(jwt.encode(claims, key, algorithm, {"kid": provider.keys[0].id}), "algorithm")
    assert provider.requests == []


async def test_the_policy_can_narrow_the_algorithms(door, provider):
    door.load(identity=provider.section(algorithms=["RS256"]))
    await door.refuses(provider.mint(), "`ES256` is not allowed")


async def test_keys_that_a_token_brings_or_points_to_are_ignored(door, provider):
    with Provider() as other:
        headers = {"jku": other.jwks, "x5u": other.jwks, "jwk": other.keys[0].public}
        await door.refuses(other.mint(iss=provider.issuer, headers=headers), "no signing key")
    assert other.requests == []


@pytest.mark.parametrize("token", ["", "..", "a.b.c", "e30.e30.", "W10.W10.", "Bearer x"])
async def test_other_text_is_no_token(door, provider, token):
    await door.refuses(token, "JWT")


async def test_a_reload_holds_for_tokens_that_were_seen_before(door, provider):
    token = provider.mint(roles=["support"], groups=["billing"])
    bearer = await door.admits(token)
    provider.is_down = True
    door.load(identity=provider.section())
    assert await door.admits(token) is bearer
    door.load(identity=provider.section(claims={"roles": "groups"}))
    assert (await door.admits(token)).caller.roles == ("billing",)
    door.load(identity=provider.section(audience="another-service"))
    await door.refuses(token, "Audience")
    door.load()
    await door.refuses(token, "no `identity`")


async def test_our_own_tokens_work_beside_a_provider_that_is_down(door, provider):
    provider.is_down = True
    await door.admits(door.tokens.create(Caller("c1")).secret)


async def test_the_metadata_says_where_to_sign_in_and_what_to_ask_for(door, provider):
    plain = {"resource": AUDIENCE, "bearer_methods_supported": ["header"]}
    assert resource_metadata(AUDIENCE, None) == plain
    assert resource_metadata(AUDIENCE, door.identity) == plain | {"authorization_servers": [provider.issuer]}
    door.load(identity=provider.section(scopes=["openid", "api://tools/use"]))
    assert resource_metadata(AUDIENCE, door.identity)["scopes_supported"] == ["openid", "api://tools/use"]
