import pytest

from tests.support.project import Project


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One project for a whole module, since a gateway takes about a second to start."""
    project = Project(tmp_path_factory.mktemp("project").resolve())
    with project.closing:
        yield project
