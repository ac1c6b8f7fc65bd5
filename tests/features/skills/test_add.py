"""`tierkeep skill add` copies a skill from elsewhere."""

import json

import pytest

from support.copilot import copilot
from support.project import Project

pytestmark = pytest.mark.slow

SKILL = (
    '---\nname: notes\ndescription: Use it when someone says "release notes".\n---\n\nList it.\n'
)
OURS = ".github/skills/notes"


@pytest.fixture
def source(tmp_path):
    files = {"skills/notes/SKILL.md": SKILL, "skills/notes/references/a.md": "One\n"}
    source = Project.create(tmp_path / "their skills", files)
    source.commit()
    return source


def add(project, source, *options):
    done = project.tierkeep("skill", "add", source.root.as_uri(), *options)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.copilot
def test_a_skill_from_a_git_url_is_recorded_and_offered_to_the_next_session(project, source):
    assert add(project, source)[0] == 0
    record = json.loads(project.read(f"{OURS}/.source.json"))
    assert record["source"] == source.root.as_uri()
    assert record["commit"] == source.git("rev-parse", "HEAD")
    assert "release notes" in copilot(project, []).requests[0].text


def test_adding_again_shows_the_changes_and_keeps_local_edits(project, source):
    assert project.tierkeep("skill", "add", source / "skills/notes").returncode == 0
    assert "--replace" in add(project, source)[1]
    assert add(project, source, "--replace")[0] == 0
    project.write(f"{OURS}/SKILL.md", f"{SKILL}Ours.\n")
    source.write("skills/notes/SKILL.md", f"{SKILL}Theirs.\n")
    source.write("skills/notes/references/a.md", "Two\n")
    source.commit()
    for _ in range(2):
        said = add(project, source)[1]
        assert "+Theirs." in said and "it has your edits" in said
        assert project.read(f"{OURS}/SKILL.md").endswith("Ours.\n")
    assert project.read(f"{OURS}/references/a.md") == "Two\n"


def test_a_skill_at_the_root_keeps_its_name_and_leaves_its_ignored_files(project, tmp_path):
    files = {"SKILL.md": SKILL, ".gitignore": ".env\n", ".env": "TOKEN=abc\n"}
    source = Project.create(tmp_path / "My_Skill", files)
    assert project.tierkeep("skill", "add", source.root).returncode == 0
    assert (project / OURS / "SKILL.md").exists() and not (project / OURS / ".env").exists()


def test_what_lint_finds_is_reported(project, source):
    source.write("skills/notes/SKILL.md", f"{SKILL}See [this](references/gone.md).\n")
    source.commit()
    assert "references/gone.md" in add(project, source)[1]


def test_nothing_is_written_for_a_link_an_unclear_source_or_a_skill_of_the_teams(project, source):
    source.write("skills/other/SKILL.md", SKILL)
    (source / "skills/other/key").symlink_to("../../.git/config")
    source.commit()
    project.write(f"{OURS}/SKILL.md", "Ours\n")
    before = project.files()
    for options, cause in [
        ((), "skills/notes, skills/other"),
        (("--name", "other"), "is a link"),
        (("--name", "notes"), "did not write it"),
    ]:
        status, said = add(project, source, *options)
        assert status == 1 and cause in said
    assert "neither a folder" in project.tierkeep("skill", "add", "absent").stderr
    assert project.files() == before


def test_an_agent_may_not_add_one(project, source):
    answer = project.before("bash", {"command": "tierkeep skill add ../skills"})
    assert answer["permissionDecision"] == "deny"
    done = project.tierkeep("skill", "add", source.root, env={"COPILOT_AGENT": "1"})
    assert done.returncode == 1 and not (project / OURS).exists()
