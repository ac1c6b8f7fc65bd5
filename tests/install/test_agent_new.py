import pytest
import yaml

pytestmark = pytest.mark.slow


def test_it_adds_an_agent_file_and_four_tiers(project):
    before = project.files()
    description = 'Ships: "fast"\n---\ntools: []'
    done = project.launcher("agent", "new", "release-captain", "--description", description)
    assert done.returncode == 0
    added = {name.rpartition("/")[2] for name in project.files().keys() - before.keys()}
    assert added == {
        "release-captain.agent.md",
        "core.md",
        "working.md",
        "long-term.md",
        "events.log",
    }
    front = project.read(".github/agents/release-captain.agent.md").split("\n---\n")[0]
    assert yaml.safe_load(front) == {"name": "release-captain", "description": description}


def test_an_agent_file_that_exists_is_kept_and_gets_its_memory(project):
    project.write(".github/agents/finance.md", "Ours")
    assert project.tierkeep("agent", "new", "finance").returncode == 0
    before = project.files()
    assert (
        "data/agents/finance/core.md" in before and ".github/agents/finance.agent.md" not in before
    )
    done = project.tierkeep("agent", "new", "finance")
    assert done.returncode == 1 and "exists already" in done.stderr and project.files() == before


@pytest.mark.parametrize(
    "name", ["Finance", "a_b", "a--b", "../a", "a\n", "", "é", "a" * 65, "nul"]
)
def test_a_name_that_is_not_lower_case_kebab_is_refused(project, name):
    before = project.files()
    done = project.tierkeep("agent", "new", name)
    assert (
        done.returncode == 1 and "cannot name an agent" in done.stderr and project.files() == before
    )
