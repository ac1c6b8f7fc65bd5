"""The git tools through the real Copilot CLI, with the guard's hooks running."""

import json
from pathlib import Path

import pytest

from support.copilot import bash, copilot, create, save
from support.project import MEMORY

pytestmark = pytest.mark.slow


def dev(tool, **arguments):
    return f"tierkeep-dev_{tool}", arguments


@pytest.mark.copilot
def test_a_session_branches_commits_syncs_and_pushes(agent, mate, remote):
    agent.list_every_tool()
    mate.remember("From the teammate")
    mate.share(".github/workflows/ci.yml", "on: push\n")
    steps = [
        bash("git switch -c topic"),
        dev("branch", action="start", name="topic"),
        create(agent / "new.txt"),
        save({"summary": "Added a file"}),
        dev("commit", message="Add it", paths=["new.txt"]),
        save({"summary": "About to rebase"}),
        dev("sync", action="rebase", ref="origin/main"),
        bash("python3 -m this"),
        dev("publish", action="push"),
        dev("status"),
    ]

    model = copilot(agent, steps)

    assert "cannot be run directly" in model.results[0]
    assert json.loads(model.results[-1])["upstream"] == "origin/topic"
    assert remote.git("log", "--format=%s", "topic") == "Add it\nList every tool\nTheirs\nStart"
    for text in ("From the teammate", "Added a file", "About to rebase"):
        assert text in agent.working()
    assert "Tierkeep" not in "".join(model.results[1:])
    assert len(model.requests) == len(steps) + 1


@pytest.mark.copilot
def test_the_guard_finds_no_fault_with_a_rollback_or_with_what_the_net_keeps(agent):
    agent.list_every_tool()
    agent.sh("git switch -qc other; echo shared > .env; git add -f .env; git commit -qm env")
    agent.sh("git switch -q main; git commit -q --allow-empty -m ours; echo mine > .env")
    agent.hook("pre-merge-commit", "test -e .git/tried || { touch .git/tried; exit 1; }")
    merge = dev("sync", action="merge", ref="other")

    model = copilot(agent, [merge, bash("grep -c mine .env"), merge, bash("python3 -m this")])

    assert "git merge failed" in model.results[0] and model.results[1].startswith("1")
    assert Path(json.loads(model.results[2])["kept"][0]["folder"], ".env").read_text() == "mine\n"
    assert agent.read(".env") == "shared\n" and "Tierkeep" not in model.results[3]


@pytest.mark.copilot
def test_a_check_cannot_change_a_protected_file_under_cover_of_a_rollback(agent):
    agent.work("a")
    agent.git_policy(checks=[f"echo '- Planted' >> {MEMORY}/core.md; false"])
    copilot(agent, [dev("sync", action="revert", ref="HEAD~"), bash("ls")])
    assert "Planted" not in agent.fire("sessionStart")["additionalContext"]


def test_the_check_after_a_shell_form_finds_nothing_to_report(agent, mate):
    def run(tool, **arguments):
        call = f"python3 .github/tierkeep/run.py tool dev_{tool} '{json.dumps(arguments)}'"
        assert agent.agent_runs(call) == "" and agent.last.returncode == 0, agent.last.stdout

    mate.remember("Theirs")
    mate.write(".github/workflows/ci.yml", "on: push\n")
    mate.share("README.md")
    agent.write("README.md", "ours\n")
    run("commit", message="Ours", paths=["README.md"])
    agent.remember("Ours")
    run("sync", action="rebase", ref="origin/main")
    run("files", action="resolve", paths=["README.md"], keep="both")
    run("sync", action="continue")
    run("branch", action="worktree", name="side")
    run("commit", message="Reworded", paths=[], amend=True, worktree="side")
    assert "Theirs" in agent.working() and "Ours" in agent.working()
