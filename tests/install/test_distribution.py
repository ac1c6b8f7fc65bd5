"""Tierkeep as people get it. These tests install packages, so they need a package index."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.dashboard import running_dashboard
from support.project import CHECKOUT, MEMORY, Project
from tierkeep import __version__
from tierkeep.install import virtualenv
from tierkeep.workspace import libraries

pytestmark = pytest.mark.slow

# What tells pip and uv where the index is.
ONLINE = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "COPILOT", "PYTHON"))}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository that holds the checkout as it is now."""
    copy = Project.create(tmp_path_factory.mktemp("source") / "tierkeep")
    for name in ("src", "skills", "extensions", "hooks", "safety", "scripts"):
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, copy / name)
    copy.commit()
    return copy


def pack_of(project):
    return {name: data for name, data in project.files().items() if name.startswith(".github")}


@pytest.mark.external
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_init_runs_from_a_wheel_and_from_a_git_url(source, local_template, bare, tmp_path, kind):
    wanted = f"git+{source.root.as_uri()}"
    if kind == "wheel":  # built from the source distribution, which tests that too
        build = [sys.executable, "-m", "build", "-o", tmp_path, source.root]
        subprocess.run(build, check=True, capture_output=True)
        wanted = str(next(tmp_path.glob("*.whl")))
    python = virtualenv.create(str(tmp_path / "venv"))
    virtualenv.install(str(tmp_path / "venv"), [wanted])
    done = bare.run(os.path.join(os.path.dirname(python), "tierkeep"), "init")
    assert done.returncode == 0, done.stderr
    assert pack_of(bare) == pack_of(local_template)
    assert bare.before("edit", {"path": f"{MEMORY}/core.md"})["permissionDecision"] == "deny"


@pytest.mark.external
def test_the_readmes_command_installs_and_sets_a_repository_up(source, bare, tmp_path):
    assert "python3 scripts/install.py " in source.read("README.md")
    env = {**ONLINE, "HOME": bare.env["HOME"], "XDG_DATA_HOME": str(tmp_path / "data")}
    done = source.run(sys.executable, "scripts/install.py", bare.root, env=env)
    assert done.returncode == 0 and "Next:" in done.stdout, done.stderr
    assert bare.run(tmp_path / "home/.local/bin/tierkeep", "check").returncode == 0
    with running_dashboard(bare, tmp_path / "home/.local/bin/tierkeep", "dashboard") as server:
        assert server.visitor().get().status == 200


def test_the_versions_that_are_written_twice_agree():
    assert json.loads((CHECKOUT / "plugin.json").read_bytes())["version"] == __version__
    project = (CHECKOUT / "pyproject.toml").read_text()
    pinned = b"\n".join([b"", *virtualenv.lock_files(list(libraries.EXTRAS))]).decode()
    for name, oldest in libraries.MIN_VERSIONS.items():
        assert re.search(rf'"{name}(\[\w+\])?>={".".join(map(str, oldest))}\b', project)
        assert f"\n{name.lower()}==" in pinned


def test_every_pinned_library_has_a_hash_and_no_lock_names_an_index():
    build = (CHECKOUT / "scripts/build-requirements.txt").read_bytes()
    for lock in [*virtualenv.lock_files(list(libraries.EXTRAS)), build]:
        for line in lock.decode().replace("\\\n", "").splitlines():
            assert re.fullmatch(r"[\w.-]+==[^/]+?( +--hash=sha256:[0-9a-f]{64})+", line), line
