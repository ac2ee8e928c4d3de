"""The provider's keys are found, followed as they change, and missed only for so long."""

import asyncio
import json

import pytest

from tests.support.provider import Key, Provider
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("path", "metadata"),
    [
        ("/", "/.well-known/openid-configuration"),
        ("/realms/acme", "/realms/acme/.well-known/openid-configuration"),
        ("/acme/", "/.well-known/oauth-authorization-server/acme"),
    ],
)
async def test_keys_are_found_through_the_issuers_metadata(door, path, metadata):
    with Provider(path) as provider:
        provider.metadata_path = metadata
        door.load(identity=provider.section())
        await door.admits(provider.mint())
        await door.refuses(provider.mint(iss=provider.issuer[:-1]), "issuer")


async def test_with_jwks_no_metadata_is_needed(door, provider):
    door.load(identity=provider.section(jwks=provider.jwks))
    await door.admits(provider.mint())
    assert provider.requests == ["/keys"]


async def test_metadata_of_another_issuer_is_not_followed(door, provider):
    provider.metadata["issuer"] += "/"
    await door.cannot_tell(provider.mint(), "gives the issuer as")
    assert provider.fetches == 0


async def test_metadata_must_point_to_a_safe_url(door, provider):
    provider.metadata["jwks_uri"] = provider.jwks.replace("//", "//user@")
    await door.cannot_tell(provider.mint(), "jwks_uri")
    assert provider.fetches == 0


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((302, "", {"location": "/moved"}), "status 302"),
        ((200, "<html>", {}), "no JSON"),
        ((200, "[" * 100_000, {}), "no JSON"),
        ((200, "{}", {}), "not a JWK set"),
        ((200, " " * 600_000, {}), "more than 512 KiB"),
    ],
    ids=["redirect", "page", "deep", "no keys", "large"],
)
async def test_a_reply_that_is_no_key_set_verifies_nothing(door, provider, reply, cause):
    provider.replies["/keys"] = reply
    await door.cannot_tell(provider.mint(), cause)
    assert "/moved" not in provider.requests


async def test_a_provider_that_is_gone_or_silent_verifies_nothing(door, provider, monkeypatch):
    with Provider() as gone:
        door.load(identity=gone.section())
    await door.cannot_tell(gone.mint(), "ConnectError")
    monkeypatch.setattr("leastwise.gateway.identity.key_fetching.FETCH_SECONDS", 0.1)
    door.load(identity=provider.section())
    provider.answering.clear()
    await door.cannot_tell(provider.mint(), "no answer within")


@pytest.mark.filterwarnings("ignore:The RSA key")
async def test_unfit_keys_sign_nothing_and_spoil_no_other(door, provider):
    for_encryption, leaked, short = Key(), Key(), Key("RS256", bits=1024)
    unfit = [for_encryption.public | {"use": "enc"}, leaked.public | {"d": "AA"}, short.public]
    odd = [None, {}, {"kty": "RSA"}, {"kty": ["EC"], "kid": []}, {"kty": "EC", "x": 1, "y": 2, "key_ops": 3}]
    provider.replies["/keys"] = 200, json.dumps({"keys": [*odd, *unfit, provider.keys[0].public]}), {}
    await door.admits(provider.mint())
    for key in (for_encryption, leaked, short):
        await door.refuses(provider.mint(key=key), "key")


async def test_a_token_may_name_no_key_only_if_there_is_just_one(door, provider, clock):
    await door.admits(provider.mint(headers={"kid": None}))
    provider.rotate(keep_old=True)
    clock.advance(minutes=5)
    await door.refuses(provider.mint(headers={"kid": None}), "no signing key")


async def test_a_new_key_works_at_once(door, provider):
    old = provider.mint()
    bearer = await door.admits(old)
    provider.rotate(keep_old=True)
    await door.admits(provider.mint())
    assert await door.admits(old) is bearer


@pytest.mark.parametrize("how", ["rotated", "emptied", "replaced under its id"])
async def test_a_withdrawn_key_stops_working_for_a_token_that_was_seen_before(door, provider, clock, how):
    token, old = provider.mint(), provider.keys[0]
    await door.admits(token)
    provider.keys = [] if how == "emptied" else [Key()]
    if how == "replaced under its id":
        provider.keys[0].public["kid"] = old.id
    clock.advance(minutes=5)
    await door.refuses(token, "no signing key|Signature")


async def test_many_requests_share_one_fetch_and_outlive_one_that_gives_up(door, provider):
    provider.answering.clear()
    first, *rest = [asyncio.create_task(door.admits(provider.mint(f"c{number}"))) for number in range(20)]
    await asyncio.to_thread(eventually, lambda: provider.requests)
    first.cancel()
    provider.answering.set()
    await asyncio.gather(*rest)
    assert provider.fetches == 1


async def test_unknown_keys_cause_one_fetch_in_ten_seconds(door, provider, clock):
    await door.admits(provider.mint())
    for fetches in (2, 3):
        for number in range(20):
            await door.refuses(provider.mint(headers={"kid": f"made-up-{number}"}), "no signing key")
        assert provider.fetches == fetches
        clock.advance(seconds=10)


async def test_under_steady_use_no_request_waits_for_a_refresh(door, provider, clock):
    token = provider.mint()
    bearer = await door.admits(token)
    provider.answering.clear()
    clock.advance(minutes=4)
    async with asyncio.timeout(1):
        assert await door.admits(token) is bearer
    await asyncio.to_thread(eventually, lambda: len(provider.requests) == 3)
    async with asyncio.timeout(PATIENCE):
        await door.bearers.aclose()


async def test_an_outage_is_survived_for_an_hour_on_the_last_keys(door, provider, clock):
    token = provider.mint()
    await door.admits(token)
    provider.is_down = True
    clock.advance(minutes=59)
    await door.admits(token)
    asked = len(provider.requests)
    await door.admits(provider.mint("c2"))
    await door.cannot_tell(provider.mint(key=Key()), "status 503")
    await door.refuses(provider.mint(iss="https://other.example.com"), "issuer")
    assert len(provider.requests) == asked
    clock.advance(minutes=1)
    await door.cannot_tell(token, "status 503")
    provider.is_down = False
    clock.advance(seconds=10)
    await door.admits(token)
