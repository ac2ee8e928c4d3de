"""Host and Origin, TLS, and the options that set them."""

import socket
import subprocess

import httpx2
import pytest

from leastwise.gateway.http.addresses import Addresses
from tests.http.office import Office
from tests.support.http import HttpGateway
from tests.support.programs import need


def status_with(client, **headers):
    return client.post(client.message("tools/call", name="whoami"), headers).status_code


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("host", "example.com", 421),
        ("host", "localhost.example.com", 421),
        ("host", "127.0.0.1:80@example.com", 421),
        ("origin", "https://example.com", 403),
        ("origin", "null", 403),
        ("origin", "", 403),
        ("origin", "http://127.0.0.1:1", 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_a_token(gateway, office, era, header, value, status):
    assert (status_with(gateway.plain(era=era), **{header: value}), office.runs) == (status, [])


def test_its_own_names_pass(gateway):
    client = gateway.plain()
    assert status_with(client, origin=gateway.origin) == 200
    assert status_with(client, host="LocalHost:9", origin="http://localhost:9") == 200


def test_the_names_and_pages_that_the_operator_gives_pass(project):
    Office(project)
    with HttpGateway(
        project, "--url", "https://mcp.example.com", "--allow-origin", "https://app.example.com"
    ) as served:
        client, page = served.plain(), "https://app.example.com"
        assert status_with(client, host="mcp.example.com", origin=page) == 200
        assert status_with(client, host="mcp.example.com:443") == 200
        assert status_with(client, host="mcp.example.com:8443") == 421
        assert status_with(client, host="mcp.example.com", origin="http://mcp.example.com") == 403
        asking = {"origin": page, "access-control-request-method": "POST"}
        assert client.http.options(served.url, headers=asking).headers["access-control-allow-origin"] == page


def test_an_address_that_is_not_loopback_is_checked_the_same():
    addresses = Addresses(["http://10.0.0.5:8000"], [])
    assert [addresses.has_host(it) for it in ("10.0.0.5:8000", "10.0.0.6:8000", "example.com", "")] == [1, 0, 0, 0]


def test_probes_need_no_token_and_no_name(gateway):
    for path in ("/healthz", "/readyz"):
        answer = httpx2.get(gateway.origin + path, headers={"host": "10.0.0.5:8000"}, trust_env=False)
        assert (answer.status_code, answer.json()) == (200, {"ok": True})


def test_another_path_says_where_the_gateway_is(gateway):
    answer = httpx2.get(f"{gateway.origin}/sse", trust_env=False)
    assert (answer.status_code, gateway.url in answer.text) == (404, True)


def test_it_serves_https_with_a_certificate(project):
    Office(project)
    certificate, key = project.folder / "cert.pem", project.folder / "key.pem"
    making = [need("openssl", "install OpenSSL"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*making, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with HttpGateway(project, "--tls-cert", certificate, "--tls-key", key) as gateway:
        client = gateway.plain()
        client.url = gateway.logged("serving")[0]["url"]
        assert (client.url[:6], status_with(client)) == ("https:", 200)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "--as and --role"),
        (["--http", "8000"], "Write HOST:PORT"),
        (["--http", "127.0.0.1:0", "--as", "c1", "--role", "user"], "token says who"),
        (["--http", "127.0.0.1:0", "--allow-origin", "*"], "plain http or https URL"),
        (["--http", "127.0.0.1:0", "--url", "mcp.example.com"], "plain http or https URL"),
        (["--http", "127.0.0.1:0", "--rate", "0"], "above zero"),
        (["--http", "127.0.0.1:0", "--tls-cert", "missing.pem"], "Cannot use the TLS certificate"),
        (["--as", "c1", "--role", "user", "--rate", "5"], "--rate needs --http"),
    ],
)
def test_a_mistake_in_the_options_serves_nothing(project, words, complaint):
    Office(project)
    done = project.run("serve", *words)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def test_a_port_that_is_taken_is_named(project):
    Office(project)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        place = f"127.0.0.1:{taken.getsockname()[1]}"
        done = project.run("serve", "--http", place)
    assert (done.returncode, f"Cannot listen on {place}" in done.stderr) == (1, True)


def test_a_role_that_holds_nothing_is_named_at_the_start(gateway):
    assert "The role `guest` holds no tools." in gateway.stderr
