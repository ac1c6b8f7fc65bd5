"""Random histories of a person's git commands and edits, among two sessions' calls.

Each runs in a repository with the hooks and in a twin without them, and both must end alike. Set
TIERKEEP_HISTORIES to run more of them.
"""

import json
import os
import random
import shutil
import subprocess
import time

import pytest

from support.project import Project
from support.rollback import CORE, POLICY, WORKING, append, audit_log
from tierkeep.admin import answers
from tierkeep.hooks import post_tool_use, pre_tool_use, session_start, stop
from tierkeep.hooks.context import HookContext
from tierkeep.hosts import payloads
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.copilot

HISTORIES = int(os.environ.get("TIERKEEP_HISTORIES", "12"))
STEPS = 30
FILES = [
    CORE,
    WORKING,
    POLICY,
    "data/agents/extra/core.md",
    ".github/hooks/extra.json",
    "README.md",
]
GIT = [
    "git add -A",
    "git commit -qam work",
    "git add -A && git commit -qm work",
    "git commit -q --amend -am again",
    "git pull -q --no-rebase --no-edit origin main",
    "git pull -q --rebase --autostash origin main",
    "git fetch -q && git merge -q --squash origin/main",
    "git push -q origin HEAD:refs/heads/published --force",
    "git switch -q main",
    "git switch -q topic",
    "git switch -q --detach HEAD~",
    "git switch -qC next",
    "git merge -q --no-edit topic",
    "git rebase -q topic",
    "git cherry-pick topic",
    "git revert --no-edit HEAD",
    "git merge --abort || git rebase --abort || git cherry-pick --abort || git revert --abort",
    "git stash -q",
    "git stash -uq",
    "git stash pop -q",
    "git stash apply -q",
    "git reset -q",
    "git reset -q --hard",
    "git reset -q --hard origin/main",
    "git reset -q --keep topic",
    "git restore --source=topic .",
    "git clean -fdq",
]
# What becomes of a call, and its command.
CALLS = [
    ("known", "sleep 5"),
    ("runs", "make test"),
    ("refused", "make deploy"),
    ("killed", "make"),
]
# With fixed dates, the twins' commits have the same ids.
DATES = {f"GIT_{who}_DATE": "2026-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")}


def change(project, name, label):
    line = f"# {label}\n" if name == POLICY else f"- {label}\n"
    append(project, name, line) if (project / name).exists() else project.write(name, line)


@pytest.fixture(scope="module")
def start(template, tmp_path_factory):
    """A clone with a second branch, whose remote is a commit ahead."""
    folder = tmp_path_factory.mktemp("histories") / "start"
    shutil.copytree(template.root, folder / "repo", symlinks=True)
    project = Project(folder / "repo")
    project.git("commit", "-q", "--allow-empty", "-m", "Second")
    for branch in ("upstream", "topic"):
        project.git("switch", "-qc", branch, "main")
        for name in (WORKING, POLICY, f"data/agents/{branch}/core.md"):
            change(project, name, branch)
        project.commit(branch)
    project.git("switch", "-q", "main")
    project.git("init", "-q", "--bare", "../origin.git")
    project.git("remote", "add", "origin", "../origin.git")
    project.git("push", "-q", "../origin.git", "upstream:main")
    project.git("branch", "-qD", "upstream")
    return folder


@pytest.fixture(scope="module")
def copilot():
    """The id of a process that stands for Copilot's, and lives as long as its input is open."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


def git_state(project):
    listings = "cat .git/HEAD; git rev-parse HEAD; git ls-files --stage; git stash list --format=%H"
    return project.run("bash", "-c", listings).stdout


class Agent:
    """One session. Its hooks run in this process, which makes a history ten times quicker."""

    def __init__(self, project, name, process):
        self.process = process
        self.project, self.name, self.starts = project, name, 0
        self.fate = self.command = self.git_at_start = None
        self.start()

    def fire(self, handler, **fields):
        repo = Repo(str(self.project.root))
        text = json.dumps({"sessionId": self.id, "cwd": repo.root, **fields})
        context = HookContext(repo, payloads.parse(text, repo.root), time.time())
        assert not handler(context).decision.denied

    def start(self):
        self.starts += 1
        self.id = f"{self.name}-{self.starts}"
        self.host = (
            self.project / f"../home/.copilot/session-state/{self.id}/inuse.{self.process}.lock"
        )
        self.project.write(self.host, "")
        self.fire(session_start.session_start)

    def begin(self, fate, command):
        self.fate, self.command, self.git_at_start = fate, command, git_state(self.project)
        self.fire(pre_tool_use.pre_tool_use, toolName="bash", toolArgs={"command": command})

    def end(self):
        """Returns whether this was an opaque call that ran while git did nothing."""
        fate, self.fate = self.fate, None
        if fate == "killed":
            self.host.unlink()
            self.start()
        elif fate == "refused":
            self.fire(stop.agent_stop)
        else:
            self.fire(
                post_tool_use.post_tool_use, toolName="bash", toolArgs={"command": self.command}
            )
        return fate == "runs" and git_state(self.project) == self.git_at_start


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_a_persons_work_ends_as_in_a_twin_without_hooks(
    start, copilot, tmp_path, monkeypatch, seed
):
    chance, log = random.Random(seed), []
    project, twin = twins = [
        Project(shutil.copytree(start, tmp_path / name, symlinks=True) / "repo") for name in "ab"
    ]
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    repo, agents = Repo(str(project.root)), [Agent(project, name, copilot) for name in "ab"]
    # In every third history no call may be blamed at all.
    calls = CALLS if seed % 3 else [call for call in CALLS if call[0] in ("known", "refused")]

    def end(agent):
        log.append(f"{agent.name} ends: {agent.fate}")
        written = {line["id"] for line in audit_log(project)}
        may_undo = agent.end()
        # At a stop, the hook itself saves a note of unsaved work. The twin gets the same.
        for line in audit_log(project):
            if line["kind"] == "record" and line["id"] not in written:
                for file in line["files"]:
                    twin.write(file["path"], (project / file["path"]).read_bytes())
        undone = [r for r in answers.pending(repo, time.time()) if r.kind == "rollback"]
        assert may_undo or not undone, log
        for request in undone:  # It was a bare edit, and one command must bring it back.
            answers.approve(repo, request.id, time.time())

    for step in range(STEPS):
        kind, agent = (
            chance.choices(["git", "edit", "remove", "call"], [8, 5, 1, 7])[0],
            chance.choice(agents),
        )
        if kind == "git":
            log.append(command := chance.choice(GIT))
            statuses = [one.run("bash", "-c", command, env=DATES).returncode for one in twins]
            assert statuses[0] == statuses[1], log
        elif kind == "call" and agent.fate:
            end(agent)
        elif kind == "call":
            agent.begin(*chance.choice(calls))
            log.append(f"{agent.name} begins: {agent.fate}")
        else:
            log.append(f"{kind} {(name := chance.choice(FILES))}")
            for one in twins:
                change(one, name, f"Step {step}") if kind == "edit" else (one / name).unlink(True)
        assert project.files() == twin.files(), log
    for agent in agents:
        if agent.fate:
            end(agent)
    assert (project.files(), git_state(project)) == (twin.files(), git_state(twin)), log
    if calls is not CALLS:
        assert answers.pending(repo, time.time()) == [], log
