"""Runs the tables in real bash, which checks both their labels and the analysis."""

import os
import shutil
import subprocess
import sys

import pytest

from shell.scratch import PROTECTED, analyse, build, files_changed
from shell.tables import CHANGING, HARMLESS

# The tables use GNU's options and bash 4.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs GNU tools"),
]


def snapshot(root):
    found = {}
    for folder, folders, names in os.walk(root):
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        for path in (os.path.join(folder, name) for name in names + links):
            status = os.lstat(path)
            state = status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns
            found[os.path.relpath(path, root)] = state
    return found


@pytest.mark.parametrize("command", CHANGING + HARMLESS)
def test_what_really_changes_was_foreseen(command, tmp_path):
    root = build(tmp_path / "project")
    for name in PROTECTED:
        earlier = (root / name).stat().st_mtime - 10
        os.utime(root / name, (earlier, earlier))
    found = analyse(command, root)
    programs = {run.argv[0] for run in found.runs if run.argv[0] and run.argv[0].isalnum()}
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"{missing[0]} is not installed")

    before = snapshot(root)
    subprocess.run(
        ["bash", "-c", command],
        cwd=root,
        env={"PATH": os.environ["PATH"], "HOME": str(root.parent)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=30,
    )
    after = snapshot(root)

    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert bool(changed.intersection(PROTECTED)) == (command in CHANGING)
    # For an opaque command, only changes to watched files must be predicted.
    promised = changed.intersection(PROTECTED) if found.opaque else changed
    assert files_changed(found, root, promised) == promised
