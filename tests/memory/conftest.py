import time

import pytest

from memory.agent import Agent


@pytest.fixture
def agent(project):
    return Agent(project)


@pytest.fixture(autouse=True)
def chicago(monkeypatch):
    """One time zone, so that tests can spell out the times that they expect."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CDT5")
        time.tzset()
        yield
    time.tzset()
