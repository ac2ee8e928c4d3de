import pytest

from tests.servers.sites import Remote
from tests.support.clients import ERAS
from tests.support.mocks import MockServer, listing


@pytest.fixture
def server(project):
    return MockServer(project, "mock", [listing("pay", {"pin": "string"}), "look"])


@pytest.fixture(params=ERAS)
def remote(request, project):
    """A real server over HTTP, once for each era. It outlasts the project's guards."""
    return project.closing.enter_context(Remote(request.param))
