import os

import pytest

from tests.rules.trial import TEXT, Trial, list_of


@pytest.fixture(autouse=True)
def files(project):
    for name in ("docs/a.txt", "docs/sub/b.txt", "docs/private/key", "docs/caf\u00e9.txt", "docs-old/a.txt"):
        project.write(name, "text")
    links = {"out.txt": "../docs-old/a.txt", "out": "../docs-old", "in.txt": "a.txt", "loop": "loop"}
    links |= {"dangling": "../docs-old/new.txt", "shortcut": "private/key", "ausw\u00e4rts": "../docs-old"}
    for name, target in links.items():
        (project.folder / "docs" / name).symlink_to(target)


def under(project, *roots, excepted=None, caller=None, **keys):
    rule = {"under": [str(root) for root in roots], **keys} | ({"except": excepted} if excepted else {})
    return Trial(project, {"path": TEXT}, {"path": rule}, caller=caller)


@pytest.mark.parametrize(
    ("sent", "real"),
    [
        ("docs/a.txt", "docs/a.txt"),
        ("./docs//sub/../a.txt", "docs/a.txt"),
        ("{folder}/docs/a.txt", "docs/a.txt"),
        ("docs/in.txt", "docs/a.txt"),
        ("docs/", "docs"),
        ("docs/new/deep/it's 100%..txt", "docs/new/deep/it's 100%..txt"),
        ("docs/cafe\u0301.txt", "docs/caf\u00e9.txt"),
    ],
)
def test_the_tool_gets_the_real_path_that_was_checked_from_any_working_folder(project, monkeypatch, sent, real):
    monkeypatch.chdir(project.folder / "docs-old")
    given = under(project, "./docs").runs(path=sent.format(folder=project.folder))
    assert given == {"path": str(project.folder / real)}


@pytest.mark.parametrize(
    "path",
    [
        *("docs-old/a.txt", "docs/../docs-old/a.txt", "docs/missing/../../docs-old/a.txt", "docs/..", ".", "/", "~"),
        *("docs/out.txt", "docs/out/a.txt", "docs/out/new.txt", "docs/out/../a.txt", "docs/dangling"),
        *("docs/missing/../out.txt", "docs/loop", "docs/loop/../out.txt", "docs/auswa\u0308rts/a.txt"),
        *("docs/a.txt\0.png", "docs/a\n.txt", "docs/..\\docs-old\\a.txt", "docs/out.txt ", "docs/out.txt'"),
        *("file://docs/a.txt", " docs/a.txt", "", pytest.param("docs/" + "a/" * 3000, id="overlong")),
    ],
)
def test_a_path_that_leads_out_or_could_is_refused(project, path):
    under(project, "./docs").refuses(path=path)


def test_a_refusal_does_not_tell_what_exists_outside(project):
    trial = under(project, "./docs")
    assert trial.refuses(path="docs-old/a.txt") == trial.refuses(path="docs-old/none.txt")


def test_a_file_allows_only_itself(project):
    trial = under(project, "./output/summary.md")
    trial.runs(path="output/summary.md")
    for path in ("output/summary.md.bak", "output", "output/other.md"):
        trial.refuses(path=path)


def test_an_empty_list_allows_no_path(project):
    under(project).refuses(path="docs/a.txt")


def test_a_root_may_itself_be_a_link_and_moving_it_later_widens_nothing(project):
    link = project.folder / "notes"
    link.symlink_to("docs")
    trial = under(project, "./notes")
    assert trial.runs(path="notes/a.txt") == {"path": str(project.folder / "docs/a.txt")}

    link.unlink()
    link.symlink_to("docs-old")
    trial.refuses(path="notes/a.txt")


def test_a_tilde_is_the_home_folder(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.folder / "docs"))
    assert under(project, "~/sub").runs(path="~/sub/b.txt") == {"path": str(project.folder / "docs/sub/b.txt")}


def test_each_path_in_a_list_is_checked_and_made_real(project):
    trial = Trial(project, {"paths": list_of(TEXT)}, {"paths": {"each": {"under": ["docs"]}}})
    assert trial.runs(paths=["docs/in.txt"]) == {"paths": [str(project.folder / "docs/a.txt")]}
    trial.refuses(paths=["docs/a.txt", "docs/out.txt"])


def test_a_callers_value_may_be_the_root(project):
    trial = under(project, "caller.home", excepted=["private/*"], caller={"attrs": {"home": "docs"}})
    trial.runs(path="docs/a.txt")
    trial.refuses(path="docs-old/a.txt")
    trial.refuses(path="docs/private/key")


@pytest.mark.parametrize("attrs", [{}, {"home": ""}, {"home": [None]}])
def test_a_caller_with_no_such_value_has_no_root(project, attrs):
    under(project, "caller.home", caller={"attrs": attrs}).refuses(path="docs/a.txt")


@pytest.mark.parametrize(
    "path", ["leastwise.yaml", "LEASTWISE.yaml", "leastwise.lock", ".leastwise/state.db", ".leastwise/x", "hard", "."]
)
def test_the_policy_its_lock_and_its_state_are_out_of_reach(project, path):
    trial = under(project, ".")
    os.link(project.policy, project.folder / "hard")
    trial.runs(path="docs/a.txt")
    trial.refuses(path=path)


@pytest.mark.parametrize(
    ("glob", "refused", "allowed"),
    [
        ("**/.env", [".env", "sub/.env", "new/deep/.env", ".ENV", ".env/x"], [".env.example", "env"]),
        ("*.key", ["a.key", ".key", "sub/a.KEY"], ["a.keys"]),
        ("private", ["private/key", "sub/private/x", "shortcut", "sub/../private/key"], ["private.txt"]),
        ("./docs/private/", ["private/key", "private/new"], ["sub/private/x", "private2/x"]),
        ("docs/private/**", ["private/key", "private/a/b"], ["a.txt"]),
        ("sub/*.txt", ["sub/b.txt"], ["a.txt", "sub/deep/b.txt"]),
        ("id_?s[ab]", ["id_rsa"], ["id_rsc"]),
        ("[id]/secret", ["[id]/secret"], ["[id]/page"]),
        ("cafe\u0301.*", ["caf\u00e9.txt", "CAF\u00c9.md"], ["cafe.txt"]),
    ],
)
def test_what_a_glob_matches_is_refused_from_any_working_folder(project, monkeypatch, glob, refused, allowed):
    monkeypatch.chdir(project.folder / "docs/sub")
    trial = under(project, "./docs", excepted=[glob])
    for path in refused:
        trial.refuses(path=f"docs/{path}")
    for path in allowed:
        trial.runs(path=f"docs/{path}")


@pytest.mark.parametrize(
    ("root", "glob"),
    [
        ("../vault", "**/vault/private"),
        ("../vault", "vault/private"),
        ("{outside}", "**/vault/*/key"),
        ("./linked", "**/linked/private"),
        ("./linked", "./*/private"),
        ("./linked", "./linked/private"),
    ],
)
def test_a_glob_may_name_a_root_that_lies_outside_the_policys_folder(project, root, glob):
    outside = project.write("../vault/private/key", "text").parent.parent.resolve()
    (project.folder / "linked").symlink_to(outside)
    trial = under(project, root.format(outside=outside), excepted=[glob])
    trial.refuses(path=str(outside / "private/key"))
    trial.runs(path=str(outside / "a.txt"))


@pytest.mark.parametrize("glob", ["build", "**/build/**"])
def test_a_name_above_the_root_does_not_except_all_of_it(project, glob):
    root = project.folder.parent / "build" / "site"
    trial = under(project, root, excepted=[glob])
    trial.runs(path=str(root / "a.txt"))
    trial.refuses(path=str(root / "build/a.txt"))


def test_with_except_a_folder_is_refused_since_a_tool_could_list_it(project):
    assert "name a file instead" in under(project, "./docs", excepted=["./docs/private"]).refuses(path="docs")


def test_folders_true_allows_a_folder_but_not_an_excepted_one(project):
    trial = under(project, "./docs", excepted=["./docs/private"], folders=True)
    trial.runs(path="docs")
    trial.refuses(path="docs/private")
