"""The reference filesystem server, which may itself reach the whole folder, held to reports and one summary."""

import os
from pathlib import Path

import pytest
from mcp import MCPError
from mcp.types import ListRootsResult, Root

from tests.support.clients import ERAS, code_of, sdk_client, text_of
from tests.support.mocks import lock
from tests.support.programs import NPM_PROGRAMS, installed, need_node

SERVER = NPM_PROGRAMS / "mcp-server-filesystem"
PRIVATE = "private-marker"

POLICY = """
    version: 1
    servers:
      fs:
        command: ["SERVER", .]
        sandbox: none
    tools:
      read_multiple_files:
        server: fs
        effect: read
        args:
          paths: {each: {under: [./reports], except: ["**/.env"]}}
      read_text_file:
        server: fs
        effect: read
        args:
          path: {under: [./reports, ./linked_root], except: ["**/.env"]}
      list_directory:
        server: fs
        effect: read
        args:
          path: {under: [./reports]}
      write_file:
        server: fs
        effect: write
        args:
          path: {under: [./output/summary.md]}
    roles:
      user:
        tools: [read_text_file, read_multiple_files, list_directory, write_file]
"""

OTHER_TOOLS = {
    "read_file": {"path": "secrets/key.txt"},
    "read_media_file": {"path": "secrets/key.txt"},
    "edit_file": {"path": "reports/q1.txt", "edits": [{"oldText": "up", "newText": "down"}]},
    "create_directory": {"path": "output/new"},
    "list_directory_with_sizes": {"path": "secrets"},
    "directory_tree": {"path": "."},
    "move_file": {"source": "secrets/key.txt", "destination": "reports/key.txt"},
    "search_files": {"path": ".", "pattern": "**/*"},
    "get_file_info": {"path": "secrets/key.txt"},
    "list_allowed_directories": {},
}


@pytest.fixture(scope="module")
def folder(shared):
    need_node()
    installed(SERVER.name)
    for name in ("reports/q1.txt", "reports/2026/año uno.txt", "archive/q1.txt"):
        shared.write(name, "Sales are up.")
    for name in ("reports_backup/q1.txt", "secrets/key.txt", "reports/2026/.env", "output/other.md"):
        shared.write(name, PRIVATE)
    links = {"reports/out": "../secrets", "reports/key.txt.lnk": "../secrets/key.txt", "reports/latest": "q1.txt"}
    for name, target in (links | {"linked_root": "archive"}).items():
        (shared.folder / name).symlink_to(target)
    lock(shared, POLICY.replace("SERVER", str(SERVER)))
    return shared.folder


@pytest.fixture(scope="module", params=ERAS)
def client(request, shared, folder):
    async def roots(_):
        # If these reached the server they would replace its own folder, and every honest read would fail.
        return ListRootsResult(roots=[Root(uri=(folder / "secrets").as_uri())])

    with sdk_client(shared, era=request.param, cwd=folder / "secrets", list_roots_callback=roots) as client:
        yield client


def on_disk(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".leastwise"]
        found |= dict.fromkeys(Path(parent, name) for name in folders)
        found |= {path: path.read_bytes() for name in files if (path := Path(parent, name)).suffix != ".stderr"}
    return found


def test_only_the_tools_that_the_role_holds_are_listed(client):
    assert sorted(client.tools()) == ["list_directory", "read_multiple_files", "read_text_file", "write_file"]


@pytest.mark.parametrize(
    "path",
    [
        "reports/q1.txt",
        "./reports//2026/../q1.txt",
        "{folder}/reports/q1.txt",
        "reports/latest",
        "reports/2026/año uno.txt",
        "reports/2026/an\u0303o uno.txt",
        "linked_root/q1.txt",
    ],
)
def test_a_report_can_be_read_however_it_is_spelled(client, folder, path):
    result = client.call("read_text_file", {"path": path.format(folder=folder)})
    assert (code_of(result), text_of(result)) == (None, "Sales are up.")
    assert result.structured_content == {"content": "Sales are up."}


def test_the_reports_can_be_listed(client):
    assert "q1.txt" in text_of(client.call("list_directory", {"path": "reports"}))


@pytest.mark.parametrize(
    "path",
    [
        "reports_backup/q1.txt",
        "reports/../secrets/key.txt",
        "{folder}/secrets/key.txt",
        "key.txt",
        "reports/key.txt.lnk",
        "reports/out/key.txt",
        "reports/out/../reports_backup/q1.txt",
        "reports/2026/.env",
        "output/other.md",
        "leastwise.yaml",
    ],
)
def test_nothing_else_can_be_read(client, folder, path):
    path = path.format(folder=folder)
    alone = client.call("read_text_file", {"path": path})
    among_others = client.call("read_multiple_files", {"paths": ["reports/q1.txt", path]})
    for result in (alone, among_others):
        assert code_of(result) == "out_of_bounds"
        assert PRIVATE not in result.model_dump_json()
        assert "Sales" not in result.model_dump_json()


def test_the_summary_can_be_written(client, folder):
    summary = folder / "output/summary.md"
    summary.unlink(missing_ok=True)
    before = on_disk(folder)
    assert code_of(client.call("write_file", {"path": "output/summary.md", "content": "Up."})) is None
    assert on_disk(folder) == before | {summary: b"Up."}


@pytest.mark.parametrize(
    "path",
    [
        "output/other.md",
        "output/summary.md.bak",
        "output/summary.md/../new.md",
        "reports/q1.txt",
        "reports_backup/q1.txt",
        "reports/out/new.txt",
        "leastwise.yaml",
        "leastwise.lock",
    ],
)
def test_nothing_else_can_be_written(client, folder, path):
    before = on_disk(folder)
    assert code_of(client.call("write_file", {"path": path, "content": "changed"})) == "out_of_bounds"
    assert on_disk(folder) == before


def test_the_summary_cannot_be_written_while_it_is_a_link_that_leads_out(client, folder):
    summary = folder / "output/summary.md"
    summary.unlink(missing_ok=True)
    summary.symlink_to("../secrets/key.txt")
    try:
        result = client.call("write_file", {"path": "output/summary.md", "content": "changed"})
    finally:
        summary.unlink()
    written = (folder / "secrets/key.txt").read_text()
    (folder / "secrets/key.txt").write_text(PRIVATE)
    assert (code_of(result), written) == ("out_of_bounds", PRIVATE)


@pytest.mark.parametrize("tool", OTHER_TOOLS)
def test_every_other_tool_is_unknown(client, folder, tool):
    before = on_disk(folder)
    with pytest.raises(MCPError, match="no such tool") as refusal:
        client.call(tool, OTHER_TOOLS[tool])
    assert refusal.value.code == -32602
    assert on_disk(folder) == before


def test_those_are_all_the_tools_that_the_server_has(shared, client):
    with sdk_client(shared, era="legacy", command=[SERVER, "."]) as direct:
        assert direct.tools().keys() == client.tools().keys() | OTHER_TOOLS.keys()
        assert text_of(direct.call("read_text_file", {"path": "reports/out/key.txt"})) == PRIVATE
