import shutil

import pytest

from leastwise.shop import POLICY


@pytest.fixture
def shop(project):
    """A folder with the shop's policy in it."""
    shutil.copy(POLICY, project.policy)
    return project
