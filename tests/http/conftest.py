import pytest

from tests.http.office import Office
from tests.support.clients import ERAS
from tests.support.http import HttpGateway
from tests.support.project import Project


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """One gateway for a whole module, since it takes about a second to start."""
    project = Project(tmp_path_factory.mktemp("project").resolve())
    with project.closing:
        office = Office(project)
        yield project.closing.enter_context(HttpGateway(project)), office


@pytest.fixture
def gateway(running):
    return running[0]


@pytest.fixture
def office(running):
    running[1].reset()
    return running[1]


@pytest.fixture(params=ERAS)
def era(request):
    return request.param
