import pytest

from support.dashboard import running_dashboard


@pytest.fixture
def server(project):
    with running_dashboard(project) as started:
        yield started


@pytest.fixture
def person(server):
    return server.visitor()
