from contextlib import closing, contextmanager

import pytest

from leastwise.store import database as store_database
from leastwise.store.opening import database_for
from tests.store.till import Till


@pytest.fixture
def till(project, each_store):
    return project.closing.enter_context(Till.opened_in(project))


@pytest.fixture
def database(project, each_store):
    return project.closing.enter_context(closing(database_for(project.policy, project.state_url)))


@pytest.fixture
def impatient(monkeypatch):
    """Inside the context that this makes, a wait for the store is short. Only a wait that must fail belongs there."""

    @contextmanager
    def briefly():
        with monkeypatch.context() as patch:
            patch.setattr(store_database, "WAIT_SECONDS", 0.2)
            yield

    return briefly
