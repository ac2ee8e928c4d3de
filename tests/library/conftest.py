import asyncio
import threading

import pytest


@pytest.fixture(params=["call", "acall"])
def call(request):
    """Makes a call through each of the two drivers in turn."""
    if request.param == "call":
        return lambda session, *words: session.call(*words)
    return lambda session, *words: asyncio.run(session.acall(*words))


@pytest.fixture
def release():
    """What a tool waits for in order to hang. It is set when the test ends, so that no thread is left behind."""
    event = threading.Event()
    yield event
    event.set()
