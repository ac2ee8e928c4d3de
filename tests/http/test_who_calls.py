"""Each request's token, and nothing else, says who is calling."""

import httpx2
import pytest

from tests.http.office import Office
from tests.support.clients import code_of
from tests.support.http import HttpGateway
from tests.support.provider import Key, Provider
from tests.support.waiting import eventually


def whoami(client, headers=None):
    return client.post(client.message("tools/call", name="whoami"), headers)


def test_each_token_acts_as_its_own_caller_with_its_own_tools(gateway, office, era):
    ann, bob = (gateway.plain(gateway.token(name), era=era) for name in ("ann", "bob"))
    guest = gateway.plain(gateway.token("eve", "guest"), era=era)
    assert [client.call("whoami")["content"][0]["text"] for client in (ann, bob, ann)] == ["ann", "bob", "ann"]
    assert (ann.tools(), guest.tools()) == (["nap", "pay", "slow", "whoami", "wire"], [])
    assert guest.ask("tools/call", name="whoami")["error"]["code"] == -32602
    assert code_of(ann.call("whoami", {"caller": "bob"})) == "invalid_arguments"
    assert office.runs == [["whoami", "ann"], ["whoami", "bob"], ["whoami", "ann"]]


@pytest.mark.parametrize("header", [None, "", "Bearer", "Bearer lw_00", "Bearer a.b.c", "Basic {}", "Bearer {0}, {0}"])
def test_without_a_valid_token_nothing_runs(gateway, office, era, header):
    token = gateway.token()
    answer = whoami(gateway.plain(token, era=era), {"authorization": header and header.format(token)})
    assert (answer.status_code, office.runs) == (401, [])
    metadata = f"{gateway.origin}/.well-known/oauth-protected-resource/mcp"
    assert answer.headers["www-authenticate"].startswith(f'Bearer resource_metadata="{metadata}"')
    assert token not in answer.text + gateway.stderr


def test_a_token_in_the_url_does_not_count(gateway, office):
    token = gateway.token()
    client = gateway.plain(token)
    client.url += f"?access_token={token}"
    assert (whoami(client, {"authorization": None}).status_code, office.runs) == (401, [])


def test_a_revoked_token_fails_on_its_very_next_request(gateway, office, era):
    client = gateway.plain(gateway.token("leaver"), era=era)
    assert whoami(client).status_code == 200
    assert office.project.run("tokens", "revoke", "--caller", "leaver").returncode == 0
    assert (whoami(client).status_code, len(office.runs)) == (401, 1)


def test_a_token_stops_working_when_it_expires(gateway, office):
    client = gateway.plain(gateway.token(ttl="1s"))
    eventually(lambda: whoami(client).status_code == 401)
    office.reset()
    assert (whoami(client).status_code, office.runs) == (401, [])


def test_revoking_a_token_ends_its_open_streams(gateway, era):
    client = gateway.plain(gateway.token("listener"), era=era)
    listen = client.message("subscriptions/listen", notifications={"toolsListChanged": True})
    with client.stream(listen if era == "modern" else None) as messages:
        gateway.tokens.revoke(caller="listener")
        assert "notifications/tools/list_changed" not in [message.get("method") for message in messages]


def test_another_callers_session_id_is_of_no_use(gateway, office):
    ann, bob = (gateway.plain(gateway.token(name), era="legacy") for name in ("ann", "bob"))
    assert whoami(bob, {"mcp-session-id": ann.headers["mcp-session-id"]}).status_code == 404
    assert whoami(ann, {"mcp-session-id": ann.headers["mcp-session-id"].replace("plain", "forms")}).status_code == 404
    assert whoami(ann, {"mcp-session-id": None}).status_code == 400
    assert office.runs == []


def test_a_session_outlives_its_token_but_not_its_deletion(gateway, office):
    client = gateway.plain(era="legacy")
    client.headers["authorization"] = f"Bearer {gateway.token()}"
    assert whoami(client).status_code == 200
    assert client.http.delete(client.url, headers=client.headers).status_code == 200
    assert (whoami(client).status_code, len(office.runs)) == (404, 1)


def test_a_client_finds_the_provider_and_signs_in_with_its_jwt(project):
    with Provider() as provider:
        office = Office(project, identity=provider.section(scopes=["tools"]))
        with HttpGateway(project, "--url", provider.audience) as gateway:
            challenge = whoami(gateway.plain(), {"authorization": None}).headers["www-authenticate"]
            path = "/.well-known/oauth-protected-resource/mcp"
            assert challenge == f'Bearer resource_metadata="https://tools.example.com{path}", scope="tools"'
            metadata = httpx2.get(gateway.origin + path, trust_env=False).json()
            assert (metadata["resource"], metadata["authorization_servers"]) == (provider.audience, [provider.issuer])

            for claims in ({"aud": "another"}, {"iss": "https://example.com"}, {"lasts": -60}, {"key": Key()}):
                assert whoami(gateway.plain(provider.mint("ann", roles=["user"], **claims))).status_code == 401
            with gateway.sdk(provider.mint("ann", roles=["user"])) as client:
                assert code_of(client.call("whoami")) is None
            assert office.runs == [["whoami", "ann"]]


def test_a_provider_that_cannot_be_reached_lets_nobody_in(project):
    with Provider() as provider:
        office, provider.is_down = Office(project, identity=provider.section()), True
        with HttpGateway(project) as gateway:
            assert (whoami(gateway.plain(provider.mint(roles=["user"]))).status_code, office.runs) == (503, [])
            assert whoami(gateway.plain()).status_code == 200


def test_a_token_must_name_an_agent_that_the_policy_has(project):
    office = Office(project, agents={"desk": {"tools": ["whoami"]}})
    with HttpGateway(project) as gateway:
        for agent in (None, "other"):
            assert (whoami(gateway.plain(gateway.token(agent=agent))).status_code, office.runs) == (403, [])
        assert gateway.plain(gateway.token(agent="desk")).tools() == ["whoami"]
