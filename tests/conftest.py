import json
import os
import shutil

import pytest

pytest.register_assert_rewrite("support")

from support.project import Project  # noqa: E402
from tierkeep.cli.main import main  # noqa: E402

os.environ["TIERKEEP_TRACEBACK"] = "1"  # a fault must not pass for a refusal


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    files = {"README.md": "Read me.\n", "src/app.py": "print('app')\n", ".gitignore": ".env\n"}
    project = Project.create(tmp_path_factory.mktemp("template") / "repo", files)
    done = project.tierkeep("init")
    assert done.returncode == 0, done.stderr
    project.commit("Start")
    return project


@pytest.fixture
def project(template, tmp_path):
    """A repository with the pack committed. Its path has a space, as users' paths do."""
    shutil.copytree(template.root, tmp_path / "my repo", symlinks=True)
    return Project(tmp_path / "my repo")


@pytest.fixture
def bare(tmp_path):
    """A repository with no Tierkeep in it."""
    return Project.create(tmp_path / "my repo", {"README.md": "Read me.\n"})


@pytest.fixture
def command(project, monkeypatch, capsys):
    """Runs `tierkeep` in this process. Gives the exit status, and the report or the output."""
    monkeypatch.chdir(project.root)

    def run(*words):
        status = main(list(words))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words and out else out + err

    return run
