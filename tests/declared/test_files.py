"""`files` tools."""

import asyncio
import os
import threading

import pytest

from leastwise import Caller
from leastwise.tools.files import opening, text
from tests.library.setups import USER

MARKER = "marker-5e1f"
RULE = {"under": ["./app"], "except": ["./app/private", "**/.env"]}


def session_for(project, rule=RULE, caller=USER, role=None, **keys):
    effects = {"read": "read", "list": "read", "search": "read", "write": "write"}
    tools = {
        name: {"files": name, "effect": effect, "args": {"path": rule}, **keys} for name, effect in effects.items()
    }
    return project.guard({"tools": tools, "roles": {"user": {"tools": list(tools), **(role or {})}}}).session(caller)


@pytest.fixture
def app(project):
    project.write("app/notes.md", "first\nA Needle here\n")
    project.write("app/deep/more.txt", "needle\n")
    for name in ("app/private/plan.txt", "app/deep/.env", "outside/plan.txt"):
        project.write(name, f"needle {MARKER}\n")
    return project.folder / "app"


def paths(result):
    assert result.status == "ok", result
    return [row["path"] for row in result.data]


def test_it_reads_lists_searches_and_writes(project, app):
    session = session_for(project)
    assert session.call("write", {"path": "app/new/a.txt", "content": "é\r\nneedle"}).text == "Wrote 10 bytes."
    assert asyncio.run(session.acall("read", {"path": "app/new/a.txt"})).text == "é\r\nneedle"
    assert session.call("read", {"path": "app/notes.md", "start_line": 2}).text == "A Needle here\n"
    assert session.call("list").data == [
        {"path": "app/deep", "type": "folder"},
        {"path": "app/new", "type": "folder"},
        {"path": "app/notes.md", "type": "file", "bytes": 20},
    ]
    assert session.call("search", {"text": "NEEDLE"}).data == [
        {"path": "app/notes.md", "line": 2, "text": "A Needle here"},
        {"path": "app/deep/more.txt", "line": 1, "text": "needle"},
        {"path": "app/new/a.txt", "line": 2, "text": "needle"},
    ]
    assert paths(session.call("search", {"text": "needle", "name": "*.MD"})) == ["app/notes.md"]
    assert paths(session.call("search", {"text": "needle", "path": "app/deep/more.txt"})) == ["app/deep/more.txt"]


def test_what_is_excepted_or_outside_shows_nowhere_not_even_through_a_link(project, app):
    for name, target in {
        "to_private": "private",
        "to_env": "deep/.env",
        "out": "../outside",
        "loop": "loop",
        "ok": "notes.md",
    }.items():
        (app / name).symlink_to(target)
    session = session_for(project)
    assert paths(session.call("list")) == ["app/deep", "app/notes.md", "app/ok"]
    assert paths(session.call("list", {"path": "app/deep"})) == ["app/deep/more.txt"]
    assert session.call("search", {"text": MARKER}).text == "[]"
    assert session.call("read", {"path": "app/ok"}).status == "ok"
    for path in ("app/private", "app/to_private", "app/out", "app/to_env", "app/../outside", "app/PRIVATE"):
        calls = [("list", {}), ("search", {"text": "needle"}), ("read", {}), ("write", {"content": ""})]
        assert {session.call(tool, {"path": path, **more}).code for tool, more in calls} == {"out_of_bounds"}, path
    assert MARKER in (app / "deep/.env").read_text()


def test_a_roles_own_exceptions_and_folders_hold_in_a_listing(project, app):
    narrow = {name: {"args": {"path": {"under": ["caller.home"], "except": ["*.md"]}}} for name in ("list", "search")}
    session = session_for(project, caller=Caller("c1", ["user"], attrs={"home": "app"}), role={"narrow": narrow})
    assert paths(session.call("list")) == ["app/deep"]
    assert paths(session.call("search", {"text": "needle"})) == ["app/deep/more.txt"]


def test_the_policy_and_its_state_show_nowhere(project, app):
    session = session_for(project, {"under": ["."]})
    os.link(project.policy, app / "copy.txt")
    assert paths(session.call("list")) == ["app", "outside"]
    assert session.call("search", {"text": "effect"}).data == []


@pytest.mark.parametrize("swapped", ["deep", "deep/more.txt"])
@pytest.mark.parametrize(("tool", "more"), [("read", {}), ("search", {"text": "needle"}), ("write", {"content": "x"})])
def test_a_link_put_in_after_the_check_leads_nowhere(project, app, monkeypatch, swapped, tool, more):
    outside = project.write("outside/more.txt", f"needle {MARKER}")
    session, real_open = session_for(project), os.open
    session.call("list")

    def swap_then_open(path, *words, **options):
        if path == "/" and not (app / swapped).is_symlink():
            (app / swapped).rename(project.folder / "moved")
            (app / swapped).symlink_to(outside.parent if swapped == "deep" else outside)
        return real_open(path, *words, **options)

    monkeypatch.setattr(opening.os, "open", swap_then_open)
    result = session.call(tool, {"path": "app/deep/more.txt", **more})
    assert (result.code, MARKER in result.text, outside.read_text()) == ("tool_failed", False, f"needle {MARKER}")


def test_no_read_escapes_while_a_folder_and_a_link_change_places(project, app):
    project.write("outside/more.txt", MARKER)
    (app / "spare").symlink_to("../outside")
    session, done = session_for(project), threading.Event()

    def swap():
        while not done.is_set():
            for source, target in (("deep", "kept"), ("spare", "deep"), ("deep", "spare"), ("kept", "deep")):
                os.rename(app / source, app / target)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        texts = {session.call("read", {"path": "app/deep/more.txt"}).text for _ in range(800)}
    finally:
        done.set()
        swapper.join()
    assert MARKER not in texts
    assert session.call("read", {"path": "app/deep/more.txt"}).text == "needle\n"


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(project, app, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    session = session_for(project)
    monkeypatch.setattr(text.os, "fchmod", lambda descriptor, _: disk_full(descriptor))
    assert session.call("write", {"path": "app/notes.md", "content": "new"}).text == "No space left on device."
    assert ((app / "notes.md").read_text()[:5], sorted(os.listdir(app))) == ("first", ["deep", "notes.md", "private"])


def test_a_write_keeps_the_mode_and_does_not_go_through_a_hard_link(project, app):
    os.link(project.folder / "outside/plan.txt", app / "linked.txt")
    (app / "linked.txt").chmod(0o640)
    (app / "notes.md").chmod(0o444)
    session = session_for(project)
    assert session.call("write", {"path": "app/linked.txt", "content": "new"}).status == "ok"
    assert (app / "linked.txt").stat().st_mode & 0o777 == 0o640
    assert MARKER in (project.folder / "outside/plan.txt").read_text()
    assert session.call("write", {"path": "app/notes.md", "content": "new"}).text == "The file is read-only."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(project, app, encoding):
    (app / "saved.txt").write_bytes("żółw\r\nkot".encode(encoding))
    session = session_for(project)
    assert session.call("read", {"path": "app/saved.txt"}).text == "żółw\r\nkot"
    assert session.call("search", {"text": "ŻÓŁW"}).data == [{"path": "app/saved.txt", "line": 1, "text": "żółw"}]


def test_what_is_no_text_file_is_named_as_such(project, app):
    os.mkfifo(app / "pipe")
    (app / "old.txt").write_bytes("café needle".encode("cp1252"))
    (app / "image.png").write_bytes(b"PNG needle\0\0\0")
    (app / os.fsdecode(b"\xff")).touch()
    session = session_for(project, {"under": ["./app"]})
    wanted = {
        "pipe": "not an ordinary file",
        "old.txt": "not text",
        "image.png": "not text",
        "deep": "a folder",
        "none": "no such file",
    }
    assert [
        name for name, words in wanted.items() if words not in session.call("read", {"path": f"app/{name}"}).text
    ] == []
    assert paths(session.call("search", {"text": "needle", "name": "[oi]*"})) == ["app/old.txt"]
    assert len(session.call("list").data) == 6


def test_a_long_file_is_read_in_parts_that_add_up(project, app):
    whole = "".join(f"line {n}\n" for n in range(40_000))
    project.write("app/long.txt", whole)
    session = session_for(project)
    first = session.call("read", {"path": "app/long.txt"})
    rest = session.call("read", {"path": "app/long.txt", "start_line": first.text.rpartition(" ")[2].rstrip(".]")})
    assert first.data + rest.data == whole
    found = session.call("search", {"text": "line"})
    assert (len(found.data), "more rows than the limit of 100" in found.text) == (100, True)


def test_a_search_times_out(project, app):
    for n in range(300):
        project.write(f"app/many/{n}", "x" * 1000)
    assert session_for(project, timeout="0.1ms").call("search", {"text": "nothing"}).code == "outcome_unknown"


def test_every_bound_on_the_path_holds_for_each_file(project, app):
    narrow = {name: {"args": {"path": {"matches": r".*(/app|\.txt)"}}} for name in ("list", "search")}
    session = session_for(project, role={"narrow": narrow})
    assert paths(session.call("search", {"text": "needle"})) == ["app/deep/more.txt"]
    assert paths(session.call("list")) == ["app/deep"]
    assert paths(session.call("search", {"text": "needle", "path": "app/deep/more.txt", "name": "*.md"})) == []


def test_a_role_that_may_not_use_the_default_folder_is_told_to_name_one(project, app):
    session = session_for(project, role={"narrow": {"list": {"args": {"path": {"under": ["app/deep"]}}}}})
    required = {tool.name: tool.input_schema["required"] for tool in session.tools()}
    assert (required["list"], required["search"]) == (["path"], ["text"])


def test_a_match_far_into_a_line_is_shown(project, app):
    project.write("app/far.txt", "e\u0301" * 400 + "haystack" + "ß" * 400)
    assert "haystack" in session_for(project).call("search", {"text": "HAYSTACK"}).data[0]["text"]
