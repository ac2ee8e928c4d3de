"""A signed webhook announces each new pending approval, and changes nothing."""

import base64
import json
import re
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from leastwise import Caller
from leastwise.guard import announcing, webhook
from tests.policy.faults import faults_of
from tests.support.mocks import MockServer, lock, policy_for
from tests.support.programs import need
from tests.support.spies import Spy
from tests.support.waiting import PATIENCE, eventually

PAGE = (Path(__file__).parents[1] / "docs" / "webhook.md").read_text(encoding="utf-8")
SECRET = "whsec_" + base64.b64encode(b"a made-up key of thirty-two bytes").decode()
CALLER = Caller("c1", ["user"], tenant="acme")
ARGUMENTS = {"amount": 640, "pin": "made-up-pin"}
SETTINGS = {"url": "${HOOK_URL}", "secret": "${HOOK_SECRET}"}
HOLD, HANG_UP = "hold", "hang up"


def example(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def verified(*arguments):
    names = {}
    exec(example("python"), names)
    return names["verified"](*arguments)


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/made-up-token"
        self.requests, self.answers, self.released = [], [], threading.Event()
        self.tls = None

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        answer = self.server.answers.pop(0) if self.server.answers else 204
        self.server.requests.append((self.headers, self.rfile.read(int(self.headers.get("content-length", 0)))))
        if answer == HOLD:
            self.server.released.wait(PATIENCE)
        elif answer != HANG_UP:
            self.send_response(answer)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HOOK_URL", server.url)
        monkeypatch.setenv("HOOK_SECRET", SECRET)
        monkeypatch.setattr(webhook, "_PAUSES", (0, 0, 0))
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def pay():
    return Spy("pay", {"amount": "number", "pin": "string"})


def policy(**settings):
    ask = {"unless": {"amount": {"max": 100}}, "approvers": ["manager"]}
    return {
        "approvals": {"webhook": SETTINGS | settings},
        "tools": {"pay": {"effect": "write", "ask": ask, "args": {"pin": {"secret": True}}}},
        "roles": {"user": {"tools": ["pay"]}, "manager": {"tools": []}},
    }


def ask_and_close(project, pay):
    with project.guard(policy(), tools=[pay]) as guard:
        result = guard.session(CALLER).call("pay", ARGUMENTS)
        approval = guard.approvals.get(result.approval_id)
    assert (result.status, approval.state, pay.calls) == ("pending", "pending", [])
    return approval


def test_the_manuals_example_verifies_a_message_of_the_manuals_shape(project, receiver, pay):
    approval = ask_and_close(project, pay)
    [(headers, body)] = receiver.requests
    message, shown = verified(SECRET, headers, body), json.loads(example("json"))
    assert (list(message), message["type"]) == (list(shown), shown["type"])
    assert message["data"] == shown["data"] | {
        "id": approval.id,
        "roles": ["user"],
        "tool": "pay",
        "arguments": approval.arguments,
        "expires_at": approval.expires_at.isoformat(),
        "text": str(approval),
    }
    assert b"made-up-pin" not in body


def test_the_manuals_example_refuses_a_changed_or_old_message(project, receiver, pay, monkeypatch):
    ask_and_close(project, pay)
    [(headers, body)] = receiver.requests
    with pytest.raises(ValueError, match="wrong signature"):
        verified(SECRET, headers, body.replace(b"640", b"6400"))
    later = time.time() + 400
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(ValueError, match="too old"):
        verified(SECRET, headers, body)


def test_the_manuals_policy_passes_check_with_no_variable_set(project):
    project.write_policy(f"version: 1\n{example('yaml')}")
    assert project.run("check").returncode == 0


def test_only_a_new_approval_is_announced(project, receiver, pay):
    with project.guard(policy(), tools=[pay]) as guard:
        session = guard.session(CALLER)
        session.decide("pay", {"amount": 900})
        ids = [session.call("pay", {"amount": amount}).approval_id for amount in (640, 640, 700, 5)]
    assert sorted(headers["webhook-id"] for headers, _ in receiver.requests) == sorted(ids[1:3])


@pytest.mark.parametrize(
    ("answers", "attempts", "fails"),
    [
        ([503], 2, False),
        ([429, HANG_UP], 3, False),
        ([500] * 4, 3, True),
        ([404], 1, True),
        ([302], 1, True),
        ([307], 1, True),
    ],
    ids=str,
)
def test_it_retries_a_little_and_follows_no_redirect(project, receiver, pay, caplog, answers, attempts, fails):
    receiver.answers += answers
    approval = ask_and_close(project, pay)
    assert [verified(SECRET, *request)["data"]["id"] for request in receiver.requests] == [approval.id] * attempts
    assert (f"{approval.id} could not be announced" in caplog.text) == fails


def test_a_receiver_that_never_answers_is_given_up_on(project, receiver, pay, caplog, monkeypatch):
    monkeypatch.setattr(webhook, "_ATTEMPT_SECONDS", 0.1)
    receiver.answers += [HOLD] * 3
    ask_and_close(project, pay)
    assert "the webhook gave no answer (TimeoutError)" in caplog.text


def test_neither_calls_nor_closing_wait_for_a_slow_receiver(project, receiver, pay, caplog, monkeypatch):
    monkeypatch.setattr(announcing, "_FINISH_SECONDS", 0.05)
    receiver.answers.append(HOLD)
    with project.guard(policy(), tools=[pay]) as guard:
        assert guard.session(CALLER).call("pay", ARGUMENTS).status == "pending"
        eventually(lambda: receiver.requests)
        assert guard.session(CALLER).call("pay", {"amount": 5}).status == "ok"
    assert "1 announcement(s) of an approval were cut off" in caplog.text


def test_a_failure_is_logged_without_the_url_or_the_secret(project, receiver, pay, caplog, monkeypatch):
    caplog.set_level("DEBUG")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HOOK_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/made-up-token")
        ask_and_close(project, pay)
    assert "the webhook gave no answer" in caplog.text
    assert not re.search(f"made-up-token|127.0.0.1|{re.escape(SECRET[6:])}", caplog.text)


@pytest.mark.parametrize("is_trusted", [True, False])
def test_https_checks_the_receivers_certificate(project, receiver, pay, caplog, monkeypatch, is_trusted):
    key, certificate = project.folder / "key.pem", project.folder / "certificate.pem"
    make = [need("openssl", "install OpenSSL"), "req", "-x509", "-nodes", "-keyout", key, "-out", certificate]
    make += ["-newkey", "rsa:2048", "-subj", "/CN=receiver", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(make, check=True, capture_output=True)
    receiver.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    receiver.tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("HOOK_URL", receiver.url.replace("http:", "https:"))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate if is_trusted else project.write("none.pem", "")))
    ask_and_close(project, pay)
    assert (len(receiver.requests), "SSLCertVerificationError" in caplog.text) == (is_trusted, not is_trusted)


def test_a_proxy_is_not_used_for_loopback(project, receiver, pay, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        ask_and_close(project, pay)
    assert len(receiver.requests) == 1


def test_a_command_that_ends_at_once_still_announces(project, receiver):
    server = MockServer(project, "mock", ["pay"])
    lock(project, policy_for(server, {"pay": {"ask": True}}, approvals={"webhook": SETTINGS}))
    receiver.answers.append(503)
    done = project.run("call", "pay", "{}", "--as", "c1", "--role", "user", "--json")
    ids = [headers["webhook-id"] for headers, _ in receiver.requests]
    assert (ids, server.calls) == ([json.loads(done.stdout)["approval_id"]] * 2, [])


def test_an_unset_variable_stops_a_guard_from_starting(project, receiver, pay, monkeypatch):
    monkeypatch.delenv("HOOK_SECRET")
    [fault] = faults_of(project, policy(), tools=[pay])
    assert fault.message == "the webhook needs the variable HOOK_SECRET, which is not set"
    assert "HOOK_SECRET" in project.policy.read_text().splitlines()[fault.line - 1]


@pytest.mark.parametrize("in_variable", [False, True], ids=["written", "in a variable"])
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("url", "http://example.invalid/made-up"),
        ("url", "http://127.0.0.1.example.invalid/made-up"),
        ("url", "https://user:made-up@example.invalid/"),
        ("url", "https://example.invalid:made-up/"),
        ("url", "https://example.invalid/made-up token"),
        ("url", "file:///made-up"),
        ("url", ""),
        ("secret", "made-up words that are not in base64"),
        ("secret", "whsec_c2hvcnQ="),
        ("secret", ""),
    ],
)
def test_a_wrong_setting_is_a_fault_that_hides_it(project, receiver, pay, monkeypatch, key, value, in_variable):
    monkeypatch.setenv("WRONG", value)
    [fault] = faults_of(project, policy(**{key: "${WRONG}" if in_variable else value}), tools=[pay])
    assert f"the webhook's `{key}` is not" in fault.message
    assert "made-up" not in repr(fault)


@pytest.mark.parametrize("url", ["https://example.invalid/a?b=c", "http://localhost:8080", "http://[::1]:8080/"])
def test_https_and_loopback_are_accepted(project, receiver, pay, url):
    assert project.guard(policy(url=url), tools=[pay]).policy.webhook.url.text == url


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"webhok": SETTINGS}, "unknown key `webhok`"),
        ({"webhook": {"url": "https://example.invalid"}}, "`webhook` has no `secret`"),
        ({"webhook": None}, "`webhook` must be a mapping"),
        (True, "`approvals` must be a mapping"),
    ],
)
def test_a_wrong_section_does_not_load(project, section, message):
    [fault] = faults_of(project, {"approvals": section})
    assert message in fault.message
