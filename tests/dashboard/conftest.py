import pytest

from dashboards import running


@pytest.fixture
def server(project):
    with running(project) as started:
        yield started


@pytest.fixture
def person(server):
    return server.visitor()
