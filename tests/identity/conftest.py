import pytest

from tests.identity.door import Door
from tests.support.provider import Provider


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
async def door(project, request):
    if "each_store" in request.fixturenames:
        request.getfixturevalue("each_store")
    door = Door(project)
    if "provider" in request.fixturenames:
        door.load(identity=request.getfixturevalue("provider").section())
    yield door
    await door.bearers.aclose()
