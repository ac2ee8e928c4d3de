"""The library's reference keeps up with the library."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

from leastwise.core.outcomes import Code

PAGE = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")


def test_its_example_runs(project):
    policy, program = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[:2]
    project.write_policy(policy)
    subprocess.run([sys.executable, project.write("example.py", program)], cwd=project.folder, check=True)


def test_it_explains_every_code():
    assert [code for code in get_args(Code.__value__) if f"\n| `{code}` |" not in PAGE] == []
