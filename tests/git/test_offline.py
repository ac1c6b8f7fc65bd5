"""The git tools in a fresh clone, in a Python that has no libraries and can reach no index."""

import json
import os
import sys

import pytest

from support.project import Project

pytestmark = pytest.mark.slow


def test_every_git_tool_works_in_a_fresh_clone_with_no_libraries(agent, remote, tmp_path):
    agent.git("clone", "-q", remote.root, tmp_path / "fresh")
    clone = Project(tmp_path / "fresh", home=tmp_path / "empty home")
    # Only this Python's own folder holds libraries and an installed `tierkeep`.
    folders = clone.env["PATH"].split(os.pathsep)
    offline = {
        "PATH": os.pathsep.join(f for f in folders if f != os.path.dirname(sys.executable)),
        "PIP_NO_INDEX": "1",
        "UV_OFFLINE": "1",
    }
    clone.write("new.txt", "new\n")
    calls = [
        ("dev_status", {}),
        ("dev_branch", {"action": "start", "name": "topic"}),
        ("dev_stash", {"action": "save"}),
        ("dev_stash", {"action": "pop"}),
        ("dev_files", {"action": "stage", "paths": ["new.txt"]}),
        ("dev_commit", {"message": "Add a file", "paths": ["new.txt"]}),
        ("dev_sync", {"action": "rebase", "ref": "origin/main"}),
        ("dev_publish", {"action": "push"}),
    ]

    for name, arguments in calls:
        done = clone.launcher("tool", name, json.dumps(arguments), env=offline)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout

    assert remote.git("show", "topic:new.txt") == "new"
    assert not list((tmp_path / "empty home").iterdir())


def test_without_git_a_tool_says_to_install_it(agent, tmp_path):
    done = agent.launcher("tool", "dev_status", "{}", env={"PATH": str(tmp_path / "nothing")})
    assert "Git is not on the PATH" in json.loads(done.stdout)["error"]
