"""The committed launcher packs the engine its own way, and must report just the same."""

import json
import re
import shutil
import sys

import pytest

from support.project import CHECKOUT, MEMORY, Project
from tierkeep.audit import checks

pytestmark = pytest.mark.slow

REPORTS = (
    *("audit", "status", "check", "history", "trail", "rules", "approve", "recall deploys"),
    *("maintain --dry-run", "explain git", "skill lint", "scope list", "cron list"),
    *("skill list", "team list", "pipeline list", "checkin --dry-run", "uninstall --dry-run"),
)
# Each reads files that the engine carries.
WRITERS = (
    *("init --ci --constitution --team", "agent new crew --kind team --goal Ship", "skill new a"),
    *("pipeline add use-case", "cron init", "cron export", "check --fix", "uninstall"),
)


@pytest.mark.parametrize("words", REPORTS)
def test_a_report_is_the_same_through_the_launcher(project, words):
    project.remember("Deploys are on Fridays")
    project.write(f"{MEMORY}/core.md", project.read(f"{MEMORY}/core.md") + "<<<<<<< HEAD\n")
    argv = (*words.split(), "--json")
    installed = project.tierkeep(*argv)
    launched = project.run(sys.executable, project / ".github/tierkeep/run.py", *argv)
    first, second = json.loads(launched.stdout), json.loads(installed.stdout)
    if words == "check":  # only an installed Tierkeep can vouch for the engine
        assert first["findings"].pop(0)["check"] == second["findings"].pop(0)["check"] == "engine"
    assert first == second
    assert launched.returncode == installed.returncode


def test_the_same_files_are_written_through_the_launcher(project, tmp_path):
    twin = Project(shutil.copytree(project.root, tmp_path / "twin", symlinks=True))

    def timeless(files):
        stamps = rb"\d{4}-\d\d-\d\d(T[\d:+-]+)?|id=\w+"
        return {name: re.sub(stamps, b"", data) for name, data in files.items()}

    for words in map(str.split, WRITERS):
        launched = twin.run(sys.executable, ".github/tierkeep/run.py", *words)
        assert launched.returncode == project.tierkeep(*words).returncode == 0, launched
        assert timeless(twin.files()) == timeless(project.files()), words


def test_every_module_of_checks_is_named():
    modules = {path.stem for path in CHECKOUT.glob("src/tierkeep/audit/checks/[a-z]*.py")}
    assert modules == set(checks.__all__) - {"CHECKS"}
