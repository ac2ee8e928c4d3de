import pytest

from tests.library.setups import session_for
from tests.support.spies import Spy


@pytest.fixture
def spy():
    return Spy("note", {"text": {}})


@pytest.fixture
def session(project, spy):
    return session_for(project, spy, effect="write")
