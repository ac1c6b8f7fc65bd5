import pytest

from support.project import MEMORY

TOKEN = "ghp_" + "a1B2" * 9


def commit(agent, *paths, message="Work", **more):
    return agent.attempt("commit", message=message, paths=list(paths), **more)


def state(agent):
    return agent.git("rev-parse", "HEAD"), agent.git("ls-files", "-s"), agent.files()


def test_it_commits_the_named_paths_and_leaves_the_rest_of_the_index(agent):
    for name in ("staged.txt", "loose.txt", "src/new.py", "src/app.py"):
        agent.write(name, "x\n")
    agent.git("add", "staged.txt")
    (agent / "README.md").unlink()
    result = commit(agent, "src", str(agent / "README.md"), message="Work\n\n#12 is why\n---\nMore")
    assert result["commit"] == agent.git("rev-parse", "HEAD")
    assert result["files"] == ["README.md", "src/app.py", "src/new.py"]
    assert agent.git("status", "--porcelain") == "A  staged.txt\n?? loose.txt"
    assert (
        agent.git("log", "-1", "--format=%B")
        == "Work\n\n#12 is why\n---\nMore\n\nTierkeep-Agent: default"
    )


def test_the_callers_changed_memory_goes_along_unless_it_says_no(agent):
    agent.add_agent("finance")
    agent.commit()
    agent.remember("Mine")
    agent.remember("Theirs", agent="finance")
    agent.write("a", "1")
    assert commit(agent, "a", include_memory=False)["files"] == ["a"]
    agent.write("a", "2")
    changed, record, tier = commit(agent, "a")["files"]
    assert (changed, tier) == ("a", f"{MEMORY}/working.md") and record.startswith(f"{MEMORY}/runs/")


def test_the_first_commit_of_a_repository(bare):
    bare.tierkeep("init")
    assert bare.tool("dev_commit", {"message": "Start", "paths": ["."]})["branch"] == "main"
    assert bare.git("status", "--porcelain") == ""


def test_arguments_are_never_options_or_patterns(agent):
    for name in ("--all", "*", "é [1].txt", "other"):
        agent.write(name, "x")
    assert commit(agent, "--all", "*", "é [1].txt", message="--amend")["files"] == [
        "*",
        "--all",
        "é [1].txt",
    ]
    assert agent.git("log", "--format=%s") == "--amend\nStart"


def test_the_trailer_cannot_be_forged(agent):
    agent.write("a", "x")
    commit(agent, "a", message="Work\n\nTierkeep-Agent: finance")
    assert agent.git("log", "-1", "--format=%(trailers)") == "Tierkeep-Agent: default"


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
def test_a_refusal_names_the_cause_and_changes_nothing(agent, path, said):
    agent.write(".env", "A=1")
    agent.write(".env.local", "A=1")
    agent.write("keys.py", f"import os\nKEY = '{TOKEN}'\n")
    before = state(agent)
    error = commit(agent, path)["error"]
    assert said in error and TOKEN not in error and state(agent) == before


def test_a_made_up_credential_can_be_marked(agent):
    agent.write("keys.py", f"KEY = '{TOKEN}'  # tierkeep:not-a-secret\n")
    assert commit(agent, "keys.py")["files"] == ["keys.py"]


def test_gits_hooks_run_and_one_that_fails_or_prompts_is_reported(agent):
    agent.write("a", "x")
    agent.hook("pre-commit", "git diff --cached --name-only; read answer </dev/tty || exit 1")
    before = state(agent)
    assert "git commit failed:\na\n" in commit(agent, "a")["error"] and state(agent) == before
    agent.hook("pre-commit", "echo formatted > a; git add a")
    commit(agent, "a")
    assert agent.git("show", "HEAD:a") == "formatted" and agent.git("status", "-s") == ""


def test_the_policys_checks_run_at_the_root_and_one_that_fails_stops_the_commit(agent):
    agent.git_policy(checks=["test -f README.md", "cat; echo Looking; ! grep TODO a"])
    agent.write("a", "TODO\n")
    assert "failed:\nLooking\nTODO" in agent.refused("commit", message="Work", paths=["a"])
    agent.work("a", "done\n")


@pytest.mark.slow
def test_a_check_that_never_ends_is_stopped(agent, monkeypatch):
    agent.git_policy(checks=["sleep 600"])
    agent.write("a", "x")
    monkeypatch.setattr("tierkeep.git.commit_checks.CHECK_SECONDS", 0.1)
    assert "`sleep 600` was stopped" in agent.refused("commit", message="Work", paths=["a"])


def test_the_policy_can_make_an_agent_branch_first(agent):
    agent.git_policy(commit_on_protected=False)
    agent.write("a", "x")
    agent.follow(agent.refused("commit", message="Work", paths=["a"]))
    assert commit(agent, "a")["branch"] != "main"


def test_an_agent_amends_its_last_commit(agent):
    agent.work("a")
    agent.work("b", message="Both", amend=True)
    assert commit(agent, message="Reworded", amend=True)["files"] == ["a", "b"]
    assert agent.git("log", "--format=%s") == "Reworded\nStart"
    assert agent.git("status", "-s") == ""


def test_uncommit_leaves_the_changes_on_disk(agent):
    start = agent.git("rev-parse", "HEAD")
    agent.remember("Kept")
    agent.work("a")
    files = agent.files()
    assert agent.dev("sync", "uncommit")["commit"] == start
    assert agent.files() == files and agent.git("diff", "--cached") == ""


def test_a_protected_branchs_commit_and_somebody_elses_cannot_be_rewritten(agent, remote):
    assert "already in origin/main" in agent.refused("sync", "uncommit")
    agent.dev("branch", "start", name="topic")
    agent.sh("touch a; git add a; git commit -m Theirs --author 'M <m@example.com>'")
    assert "somebody else's" in agent.refused("commit", message="M", paths=[], amend=True)
    agent.follow(agent.refused("sync", "uncommit"))
    assert not (agent / "a").exists()


def test_a_file_of_a_nested_repository_is_named_as_such(project):
    project.git("init", "-q", "vendor/lib")
    project.write("vendor/lib/a.txt", "x")
    result = project.tool("dev_commit", {"message": "M", "paths": ["vendor/lib/a.txt"]})
    assert "belongs to another repository" in result["error"]
