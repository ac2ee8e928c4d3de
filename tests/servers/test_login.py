"""`leastwise login`, and the gateways that use what it stored."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from starlette.responses import JSONResponse

from leastwise.cli import parser
from leastwise.guard.locking import LockError
from tests.servers.issuer import Issuer
from tests.servers.setups import session_of
from tests.servers.sites import Remote, guard_on, policy_on

BROWSER = f"""#!{sys.executable}
import sys, urllib.request
urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(sys.argv[1])
"""


@pytest.fixture
def issuer(project, monkeypatch):
    browser = project.write("browser", BROWSER)
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    return project.closing.enter_context(Issuer())


@pytest.fixture
def log_in(project, monkeypatch):
    """The command in this process, which is quicker."""
    monkeypatch.setattr("webbrowser.open", lambda url: httpx2.get(url, follow_redirects=True, trust_env=False))

    def log_in(*words):
        options = parser().parse_args(["login", "crm", *words, "--policy", str(project.policy), *project.state_words])
        return options.run(options)

    return log_in


@pytest.fixture
def crm(project, issuer):
    remote = project.closing.enter_context(Remote())
    issuer.protect(remote)
    project.write_policy(policy_on(remote, auth="oauth"))
    return remote


def test_the_command_prints_the_address_and_opens_a_browser(project, issuer, crm):
    done = project.run("login", "crm")
    assert (done.returncode, done.stdout) == (0, "Logged in to `crm`. Scopes: all.\n")
    assert f"{issuer.origin}/authorize?" in done.stderr
    assert "marker" not in done.stderr


def test_a_login_serves_later_calls_until_it_is_forgotten(project, issuer, remote, log_in, capsys):
    issuer.protect(remote)
    project.write_policy(policy_on(remote, auth="oauth"))
    log_in()
    session = session_of(guard_on(project, remote, auth="oauth"))
    assert session.call("echo").status == "ok"
    capsys.readouterr()

    log_in("--forget", "--json")

    report = json.loads(capsys.readouterr().out)
    assert (report["forgotten"], report["revoked"], bool(issuer.revoked)) == (True, True, True)
    assert (session.call("echo").code, remote.ran, len(issuer.authorizations)) == ("tool_failed", ["echo"], 1)
    assert "run `leastwise login crm`" in session.decide("echo").cause


def test_a_role_with_a_login_of_its_own_never_borrows_the_servers(project, issuer, crm, log_in):
    entry = {"auth": "oauth", "scopes": ["write"], "roles": {"user": {"auth": "oauth", "scopes": ["read"]}}}
    project.write_policy(policy_on(crm, **entry))
    log_in()
    with pytest.raises(LockError, match="run `leastwise login crm --role user`"):
        guard_on(project, crm, **entry)
    assert len(issuer.authorizations) == 1

    log_in("--role", "user")
    guard = guard_on(project, crm, **entry)
    for role in ("user", "admin"):
        session_of(guard, "ann", role).call("echo")
    assert list(map(issuer.scope_in, crm.call_headers)) == ["read", "write"]


def test_replicas_refresh_a_token_once_between_them(project, each_store, issuer, crm, log_in):
    log_in()
    replicas = [session_of(guard_on(project, crm, auth="oauth")), session_of(project.guard())]
    assert [session.call("echo").status for session in replicas] == ["ok", "ok"]
    issuer.scope_of.clear()
    with ThreadPoolExecutor() as threads:
        assert set(threads.map(lambda session: session.call("echo").status, replicas * 3)) == {"ok"}
    assert [form["grant_type"] for form in issuer.token_requests] == ["authorization_code", "refresh_token"]
    assert len(crm.ran) == 8


def test_a_token_is_masked_and_one_that_has_ended_opens_no_browser(project, issuer, crm, log_in):
    log_in()
    session, protection = session_of(guard_on(project, crm, auth="oauth")), crm.front
    error = {"code": -32603, "message": f"bad {next(iter(issuer.scope_of))}"}
    crm.answer_calls_with(JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}))
    session.call("echo")
    crm.front = protection
    issuer.scope_of.clear()
    issuer.refresh_tokens.clear()

    assert (session.call("echo").code, crm.ran, len(issuer.authorizations)) == ("tool_failed", [], 1)
    quoting, ended = (row["cause"] for row in project.audit())
    assert "bad [secret]" in quoting
    assert "run `leastwise login crm`" in ended


def test_tokens_are_not_sent_to_a_changed_url(project, crm, log_in):
    log_in()
    other = project.closing.enter_context(Remote())
    with pytest.raises(LockError, match="nobody has logged in"):
        guard_on(project, other, auth="oauth")
    assert other.seen == []


def test_a_registered_client_is_used_and_its_secret_is_not_stored(project, issuer, crm, log_in, monkeypatch):
    client = {"issuer": issuer.origin, "client_id": "ours", "client_secret": "${CLIENT_SECRET}"}
    project.write_policy(policy_on(crm, auth="oauth", **client))
    monkeypatch.setenv("CLIENT_SECRET", "client-marker")
    assert log_in() == 0
    assert (issuer.authorizations[0]["client_id"], issuer.token_requests[0]["client_secret"]) == (
        "ours",
        "client-marker",
    )
    assert not any(b"client-marker" in file.read_bytes() for file in project.state.parent.iterdir())


def test_a_login_that_is_declined_fails(project, issuer, crm, log_in, capsys):
    issuer.consents = False
    assert (log_in(), issuer.token_requests) == (1, [])
    assert "The login to `crm` is unchanged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "advice"),
    [(["crn"], "Did you mean `crm`?"), (["crm", "--role", "user"], "Give no --role"), (["plain"], "Add `auth: oauth`")],
)
def test_a_login_that_nothing_would_use_is_a_mistake(project, words, advice):
    url = "http://127.0.0.1:1/mcp"
    project.write_policy({"servers": {"crm": {"url": url, "auth": "oauth"}, "plain": {"url": url}}})
    done = project.run("login", *words)
    assert (done.returncode, advice in done.stderr) == (2, True)
