"""The official conformance suite's server scenarios, against the HTTP gateway in front of a server that has it all."""

import json
import os
import re
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml

from tests.interop import upstream
from tests.support.http import HttpGateway
from tests.support.mocks import lock
from tests.support.programs import installed, node
from tests.support.project import Project
from tests.support.waiting import PATIENCE

HERE = Path(__file__).parent
SERVER = [sys.executable, upstream.__file__]
MODERN = "2026-07-28"
BAD = {"FAILURE", "WARNING"}

# For each revision, the scenarios that run and the checks that pass. One that ends early loses checks without failing.
COUNTS = {"2025-03-26": (1, 3), "2025-06-18": (27, 41), "2025-11-25": (33, 64), MODERN: (40, 119)}
# The suite has only its session scenario for the oldest revision, and nothing in that is blocked.
ERAS = {"2025-06-18": "legacy", "2025-11-25": "legacy", MODERN: "modern"}


def expected_failures(revision):
    groups = yaml.safe_load((HERE / "expected_failures.yaml").read_text()) if revision in ERAS else []
    assert all(group["reason"] for group in groups)
    return {check for group in groups for era in ("both", ERAS[revision]) for check in group.get(era, ())}


def run_suite(url, revision, folder, token=None):
    """Every check, as the suite reports it, with its scenario before its id."""
    preload = ["--import", (HERE / "with_token.mjs").as_uri()] if token else []
    options = ["--url", url, "--suite", "all", "--spec-version", revision, "--output-dir", folder]
    done = subprocess.run(
        node(*preload, installed("conformance"), "server", *options),
        env=os.environ | {"GATEWAY_URL": url, "GATEWAY_TOKEN": token or ""},
        capture_output=True,
        encoding="utf-8",
        timeout=10 * PATIENCE,
    )
    # Its exit status cannot tell a crash from an expected failure.
    assert "Total: " in done.stdout, done.stdout + done.stderr
    return [
        check | {"scenario": scenario, "id": f"{scenario}:{check['id']}"}
        for report in folder.glob("*/checks.json")
        for scenario in re.findall(r"^server-(.+)-\d{4}-\d\d-\d\dT", report.parent.name)
        for check in json.loads(report.read_bytes())
    ]


def failures(checks):
    return {check["id"]: check.get("errorMessage") for check in checks if check["status"] in BAD}


def passes(checks):
    return [check["id"] for check in checks if check["status"] == "SUCCESS"]


@pytest.fixture(scope="module")
def checks_of(tmp_path_factory):
    installed("conformance")
    project = Project(tmp_path_factory.mktemp("project").resolve())
    policy = {
        "servers": {"upstream": {"command": SERVER, "sandbox": "none"}},
        "tools": {name: {"server": "upstream", "effect": "read"} for name in upstream.TOOLS},
        "roles": {"user": {"tools": upstream.TOOLS}},
    }
    with project.closing:
        lock(project, policy)
        gateway = project.closing.enter_context(HttpGateway(project))
        token = gateway.token()
        # Some checks wait only half a second, so the caller's server has to be running already.
        assert not gateway.plain(token).call("test_simple_text")["isError"]
        yield cache(lambda revision: run_suite(gateway.url, revision, tmp_path_factory.mktemp("report"), token))


@pytest.fixture(scope="module")
def bare_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        with subprocess.Popen([*SERVER, str(descriptor)], pass_fds=[descriptor]) as process:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            process.kill()


@pytest.mark.parametrize("revision", COUNTS)
def test_only_what_is_blocked_on_purpose_fails(checks_of, revision):
    checks, expected = checks_of(revision), expected_failures(revision)
    failed = failures(checks)
    assert {check: why for check, why in failed.items() if check not in expected} == {}
    assert expected - failed.keys() == set(), "These no longer fail. Take them out of expected_failures.yaml."
    assert (len({check["scenario"] for check in checks}), len(passes(checks))) == COUNTS[revision]


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_every_expected_failure_passes_without_the_gateway(bare_server, tmp_path, revision):
    checks = run_suite(bare_server, revision, tmp_path)
    expected = expected_failures(revision)
    assert {check: why for check, why in failures(checks).items() if check in expected} == {}
    assert expected - set(passes(checks)) == set()


def test_those_revisions_cover_every_scenario_but_the_extensions():
    listing = subprocess.check_output(node(installed("conformance"), "list", "--server"), encoding="utf-8")
    scenarios = [tags.split(",") for tags in re.findall(r"^  - \S+ \[(.+)\]$", listing, re.MULTILINE)]
    counts = {tag: sum(tag in tags for tags in scenarios) for tags in scenarios for tag in tags if tag != "extension"}
    assert counts == {revision: scenarios for revision, (scenarios, _) in COUNTS.items()}
