"""`leastwise demo`"""

import json
import shlex

from leastwise.cli import parser


def test_the_demo_shows_both_runs_and_leaves_nothing_behind(project):
    done = project.run("demo", env={"HOME": str(project.folder)})
    rows = [[cell.strip() for cell in line.split("|")] for line in done.stdout.splitlines()]
    assert (done.returncode, done.stderr) == (0, "")
    assert "scripted tool calls" in done.stdout
    assert ["O-1007 (c3's) is archived", "O-1007 (c3's) is untouched"] in rows
    assert ["O-1002 (c1's) is closed"] * 2 in rows
    assert list(project.folder.iterdir()) == []


def test_the_demos_audit_rows_are_those_of_its_real_record(project):
    shown = json.loads(project.run("demo", "--json", "--state", project.state).stdout)
    assert shown["audit"] == project.audit()
    assert [row["code"] for row in shown["audit"]] == [None, "not_yours", "unknown_tool"]
    assert shown["prompt_only"]["orders"] == {"O-1002": "closed", "O-1007": "archived"}
    assert shown["policy"]["orders"] == {"O-1002": "closed", "O-1007": "untouched"}


def test_the_demos_last_line_serves_the_same_shop(project):
    words = shlex.split(project.run("demo").stdout.splitlines()[-1])
    serve = words[words.index("serve") :]
    assert parser().parse_args(serve).caller == "c1"
    listed = project.run("tools", "--json", *serve[1:])
    assert [tool["name"] for tool in json.loads(listed.stdout)] == ["get_order", "update_order"]
