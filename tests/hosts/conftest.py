import pytest

from support.hosts import ALL_HOSTS


@pytest.fixture(scope="session")
def hosts_template(local_template, tmp_path_factory):
    project = local_template.copy(tmp_path_factory.mktemp("hosts template") / "repo")
    assert project.tierkeep("init", *ALL_HOSTS).returncode == 0
    project.git("config", "user.name", "Test")  # Codex hides git's variables from an MCP server.
    project.git("config", "user.email", "test@example.com")
    project.commit("Add the hosts")
    return project


@pytest.fixture
def repo(hosts_template, tmp_path):
    """A repository with local memory, that is set up for every host."""
    return hosts_template.copy(tmp_path / "my repo")
