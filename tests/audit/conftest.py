import pytest

from tests.audit.shop import Shop, spread_over_chains
from tests.library.setups import session_for
from tests.support.spies import Spy


@pytest.fixture
def spy():
    return Spy("note", {"text": {}})


@pytest.fixture
def session(project, spy):
    return session_for(project, spy, effect="write")


@pytest.fixture
def shop(project, each_store, monkeypatch):
    spread_over_chains(monkeypatch)
    return Shop(project)


@pytest.fixture
def small_pages(monkeypatch):
    """So that a few calls cross the edges of pages and batches."""
    monkeypatch.setattr("leastwise.store.audit_rows.PAGE", 3)
    monkeypatch.setattr("leastwise.store.pruning.BATCH", 3)
