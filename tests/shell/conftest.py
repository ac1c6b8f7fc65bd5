import pytest

from shell.scratch import build


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """Shared between tests, so nothing may be run in it."""
    return build(tmp_path_factory.mktemp("home") / "project")
