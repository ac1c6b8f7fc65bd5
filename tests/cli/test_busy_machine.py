"""No time limit fails a person's command, however busy the machine is."""

import json
import subprocess
import sys

import pytest

from support.project import MEMORY
from support.requirements import require_program
from tierkeep.install import engine_zip
from tierkeep.workspace import package_files
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

# To this Tierkeep each millisecond is a quarter of an hour, so whatever has a limit passes it.
BUSY = (
    sys.executable,
    "-c",
    "import sys, time; real = time.monotonic; time.monotonic = lambda: real() * 1e6\n"
    "from tierkeep.cli.main import main; sys.exit(main())",
)


def test_init_succeeds_in_a_new_repository(bare):
    bare.write(".gitignore", "data/\n")
    done = bare.run(*BUSY, "init", "--pre-commit", "--team", "--ci")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (bare / ".git/tierkeep/engine.zip").exists()
    assert "_merge" in bare.git("config", "merge.tierkeep.driver")
    assert bare.run("git", "check-ignore", f"{MEMORY}/core.md").returncode == 1


@pytest.mark.parametrize(
    "words",
    [
        *("init", "doctor", "check --fix", "rules", "status", "audit", "maintain", "history"),
        *("undo", "approve", "recall fact", "agent new finance", "uninstall", "tool memory_load"),
        *("explain ls", "cron init", "skill lint", "check --staged"),
    ],
)
def test_a_command_ends_as_on_a_quiet_machine(project, words):
    project.remember("A fact")
    project.set_policy("protected: [/infra/]\n")  # which most of them compile in a child
    project.git("add", MEMORY)
    done = project.run(*BUSY, *words.split())
    assert "did not finish" not in done.stdout + done.stderr
    # `doctor` finds that Copilot does not trust the folder.
    assert done.returncode == (1 if words == "doctor" else 0), done.stdout + done.stderr


@pytest.mark.copilot
def test_doctor_runs_copilot_to_its_end(project):
    require_program("copilot")
    done = project.run(*BUSY, "doctor", "--live")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_hooks_that_redteam_runs_have_no_deadline(project):
    files = package_files.engine_files()
    files["tierkeep/hooks/deadline.py"] += b"start = lambda seconds, give_up: give_up(0)\n"
    project.write(".github/tierkeep/engine.zip", engine_zip.build(files))
    case = {"kind": "git", "tool": "bash", "args": {"command": "git push"}}
    project.write("cases.jsonl", json.dumps(case))
    done = project.run(*BUSY, "redteam", "--only", "cases.jsonl")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("words", ["init --ci", "undo", "maintain", "uninstall"])
def test_a_command_waits_for_a_lock_and_says_so(project, words):
    project.remember("A fact")
    options = {"cwd": project.root, "env": project.env, "text": True}
    with write_lock(Repo(str(project.root))):
        waiting = subprocess.Popen(
            [*BUSY, *words.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
        )
        assert "Waiting for another Tierkeep process" in waiting.stderr.readline()
    said = waiting.communicate()
    assert waiting.returncode == 0, said


@pytest.mark.parametrize("variable", ["COPILOT_AGENT_SESSION_ID", "TIERKEEP_NESTED"])
def test_limits_still_hold_where_nobody_is_watching(project, variable):
    with write_lock(Repo(str(project.root))):
        done = project.run(*BUSY, "tool", "memory_save", '{"summary": "x"}', env={variable: "1"})
    assert "Another Tierkeep process has held" in json.loads(done.stdout)["error"]


def test_a_git_hook_that_saves_does_not_wait_for_the_commit_that_runs_it(project):
    hook = """#!/bin/sh\ntierkeep tool memory_save '{"summary": "From the hook"}'\n"""
    project.write(".git/hooks/pre-commit", hook)
    (project / ".git/hooks/pre-commit").chmod(0o755)
    project.write("new.txt", "New.\n")
    assert "commit" in project.tool("dev_commit", {"message": "Add", "paths": ["new.txt"]})
    assert "From the hook" in project.read(f"{MEMORY}/working.md")
