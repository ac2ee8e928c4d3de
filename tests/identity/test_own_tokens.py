"""A token of ours stands for its caller until it expires or is revoked."""

import hashlib

import pytest

from leastwise import Caller
from leastwise.guard.tokens import TokenError
from leastwise.store import token_rows

pytestmark = pytest.mark.anyio

CALLER = Caller("c1", ["support"], "acme", {"regions": ["eu", "us"]})


def rows(door):
    return door.database.read(lambda database: list(database.execute("SELECT * FROM tokens")))


async def test_a_token_stands_for_its_caller_and_agent(each_store, door, clock):
    token = door.tokens.create(CALLER, agent="helpdesk", ttl="1h")
    bearer = await door.admits(token.secret)
    assert (bearer.caller, bearer.agent, bearer.expires) == (CALLER, "helpdesk", token.expires_at.timestamp())
    clock.advance(minutes=59)
    assert await door.admits(token.secret) is bearer


async def test_only_a_digest_is_stored_and_it_is_no_token(each_store, door):
    token = door.tokens.create(CALLER)
    digest = hashlib.sha256(token.secret.encode()).hexdigest()
    assert digest in str(rows(door))
    assert token.secret[3:] not in f"{rows(door)} {token} {door.project.audit()}"
    await door.refuses(f"lw_{digest}", "not in the store")


async def test_a_token_that_was_just_seen_fails_as_soon_as_it_expires(each_store, door, clock):
    token = door.tokens.create(CALLER, ttl="1h")
    clock.advance(minutes=59, seconds=59.5)
    await door.admits(token.secret)
    clock.advance(seconds=0.5)
    await door.refuses(token.secret, f"{token.id} has expired")
    assert door.tokens.list() == []


async def test_a_revocation_by_another_process_holds_on_the_next_request(each_store, door, monkeypatch):
    monkeypatch.setattr("leastwise.gateway.identity.own_tokens._TRUSTED", 10**12)
    token, other = door.tokens.create(CALLER), door.tokens.create(CALLER)
    kept = await door.admits(other.secret)
    await door.admits(token.secret)
    assert door.project.run("tokens", "revoke", token.id).returncode == 0
    await door.refuses(token.secret, "revoked")
    assert await door.admits(other.secret) is kept


async def test_a_revocation_that_was_never_announced_holds_within_a_second(door, clock):
    token = door.tokens.create(CALLER)
    await door.admits(token.secret)
    door.database.write(lambda transaction: token_rows.remove(transaction, token), durable=True)
    clock.advance(seconds=1)
    await door.refuses(token.secret, "revoked")


async def test_revoking_a_caller_ends_all_of_theirs_and_nobody_elses(each_store, door):
    theirs = [door.tokens.create(caller) for caller in (CALLER, Caller("c1", ["billing"], "globex"))]
    other = door.tokens.create(Caller("c10", ["support"]))
    assert [it.id for it in door.tokens.revoke(caller="c1")] == [it.id for it in theirs]
    for token in theirs:
        await door.refuses(token.secret, "revoked")
    assert [it.id for it in door.tokens.list()] == [other.id]


async def test_revoking_nothing_is_an_error_and_ends_nothing(each_store, door):
    token = door.tokens.create(CALLER)
    for which in ({}, {"token_id": ""}, {"token_id": "tk-\0"}, {"caller": ""}, {"token_id": token.secret}):
        with pytest.raises(TokenError) as caught:
            door.tokens.revoke(**which)
        assert token.secret[:20] not in str(caught.value)
    await door.admits(token.secret)


async def test_tokens_that_expired_long_ago_are_swept(each_store, door, clock):
    door.tokens.create(CALLER, ttl="1d")
    lately = door.tokens.create(CALLER, ttl="3d")
    clock.advance(days=9)
    new = door.tokens.create(CALLER)
    assert {row[0] for row in rows(door)} == {lately.id, new.id}


async def test_with_the_store_out_of_reach_no_token_passes(each_store, door):
    token = door.tokens.create(CALLER)
    await door.admits(token.secret)
    door.database.close()
    await door.cannot_tell(token.secret, "closed")


@pytest.mark.parametrize("token", ["", "lw_", "lw_\0", "lw_\ud800", "a.b.c", "lw_" + "a" * 20_000], ids=range(6))
async def test_other_text_is_no_token(door, token):
    await door.refuses(token, "the token is not")


@pytest.mark.parametrize("terms", [{"ttl": None}, {"ttl": "0s"}, {"note": "a\nb"}, {"agent": ""}, {"by": ""}], ids=str)
async def test_a_token_is_not_made_on_bad_terms(door, terms):
    with pytest.raises(TokenError):
        door.tokens.create(CALLER, **terms)
    assert rows(door) == []


async def test_only_so_many_tokens_are_remembered_and_the_rest_still_work(door, monkeypatch):
    monkeypatch.setattr("leastwise.gateway.identity.remembered.TOKENS_REMEMBERED", 2)
    tokens = [door.tokens.create(CALLER).secret for _ in range(3)]
    first, _, last = [await door.admits(token) for token in tokens]
    assert await door.admits(tokens[-1]) is last
    again = await door.admits(tokens[0])
    assert again == first
    assert again is not first
