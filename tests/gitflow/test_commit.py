import pytest

from projects import MEMORY

TOKEN = "ghp_" + "a1B2" * 9


def commit(project, *paths, message="Work", **more):
    return project.tool("dev_commit", {"message": message, "paths": list(paths), **more})


def state(project):
    return project.git("rev-parse", "HEAD"), project.git("ls-files", "-s"), project.files()


def git_hook(project, name, script):
    project.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
    (project / f".git/hooks/{name}").chmod(0o755)


def test_it_commits_the_named_paths_and_leaves_the_rest_of_the_index(project):
    for name in ("staged.txt", "loose.txt", "src/new.py", "src/app.py"):
        project.write(name, "x\n")
    project.git("add", "staged.txt")
    (project / "README.md").unlink()
    result = commit(
        project, "src", str(project / "README.md"), message="Work\n\n#12 is why\n---\nMore"
    )
    assert result["commit"] == project.git("rev-parse", "HEAD")
    assert result["files"] == ["README.md", "src/app.py", "src/new.py"]
    assert project.git("status", "--porcelain") == "A  staged.txt\n?? loose.txt"
    assert (
        project.git("log", "-1", "--format=%B")
        == "Work\n\n#12 is why\n---\nMore\n\nTierkeep-Agent: default"
    )


def test_the_callers_changed_memory_goes_along_unless_it_says_no(project):
    project.add_agent("finance")
    project.commit()
    project.remember("Mine")
    project.remember("Theirs", agent="finance")
    project.write("a", "1")
    assert commit(project, "a", include_memory=False)["files"] == ["a"]
    project.write("a", "2")
    assert commit(project, "a")["files"] == ["a", f"{MEMORY}/working.md"]


def test_the_first_commit_of_a_repository(bare):
    bare.tierkeep("init")
    assert commit(bare, ".")["branch"] == "main"
    assert bare.git("status", "--porcelain") == ""


def test_arguments_are_never_options_or_patterns(project):
    for name in ("--all", "*", "é [1].txt", "other"):
        project.write(name, "x")
    assert commit(project, "--all", "*", "é [1].txt", message="--amend")["files"] == [
        "*",
        "--all",
        "é [1].txt",
    ]
    assert project.git("log", "--format=%s") == "--amend\nStart"


def test_the_trailer_cannot_be_forged(project):
    project.write("a", "x")
    commit(project, "a", message="Work\n\nTierkeep-Agent: finance")
    assert project.git("log", "-1", "--format=%(trailers:valueonly)") == "default"


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("missing", "there is no missing"),
        ("src/*.py", "without globs"),
        ("../outside", "not in the work tree"),
        (".git/config", "not in the work tree"),
        (".env", "git ignores .env"),
        (".env.local", "a file of secrets"),
        ("README.md", "no changes"),
        ("keys.py", "line 2 of keys.py holds a GitHub token"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(project, path, said):
    project.write(".env", "A=1")
    project.write(".env.local", "A=1")
    project.write("keys.py", f"import os\nKEY = '{TOKEN}'\n")
    before = state(project)
    error = commit(project, path)["error"]
    assert said in error and TOKEN not in error and state(project) == before


def test_a_made_up_credential_can_be_marked(project):
    project.write("keys.py", f"KEY = '{TOKEN}'  # tierkeep:not-a-secret\n")
    assert commit(project, "keys.py")["files"] == ["keys.py"]


def test_gits_hooks_run_and_one_that_fails_or_prompts_is_reported(project):
    project.write("a", "x")
    git_hook(
        project, "pre-commit", "git diff --cached --name-only; read answer </dev/tty || exit 1"
    )
    before = state(project)
    assert "git commit failed:\na\n" in commit(project, "a")["error"] and state(project) == before
    git_hook(project, "pre-commit", "echo formatted > a; git add a")
    commit(project, "a")
    assert project.git("show", "HEAD:a") == "formatted" and project.git("status", "-s") == ""
