import shutil

import pytest

from leastwise.shop import POLICY
from tests.cli.desk import Desk


@pytest.fixture
def shop(project):
    """A folder with the shop's policy in it."""
    shutil.copy(POLICY, project.policy)
    return project


@pytest.fixture
def desk(project, request):
    if "each_store" in request.fixturenames:
        request.getfixturevalue("each_store")
    return Desk(project)
