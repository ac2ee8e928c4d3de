"""System programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

NPM_PROGRAMS = Path(__file__).parents[1] / "node/node_modules/.bin"


def need(program, how_to_get_it):
    """The program's path. Without it the test skips on a laptop, and fails under CI."""
    path = shutil.which(program)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}: {how_to_get_it}")
    return path
