"""Helpers for tests of rollback, which restores protected files after a tool call."""

import json

from support.project import MEMORY
from tierkeep.workspace import journal
from tierkeep.workspace.repo import Repo

CORE, WORKING = f"{MEMORY}/core.md", f"{MEMORY}/working.md"
POLICY = ".github/tierkeep/policy.yml"
MAKE = {"command": "make"}


def run_hidden(project, text, **more):
    """Run shell text from a script file, so that the check before the call cannot read it."""
    project.write("../job.sh", text)
    return project.agent_runs("sh ../job.sh", **more)


def during_call(project, act, payload=None):
    """Call `act` between the two hooks of a tool call. Returns what the agent is then told."""
    project.before("bash", MAKE, payload)
    act()
    return project.after("bash", MAKE, payload).get("additionalContext", "")


def append(project, name, text="- By hand\n"):
    project.write(name, project.read(name) + text)


def audit_log(project):
    """The lines of the repository's audit log."""
    return journal.lines(Repo(str(project.root)))


def pending_requests(project):
    """The approval requests about changed files, without those that denials create."""
    requests = json.loads(project.tierkeep("approve", "--json").stdout)["requests"]
    return [request for request in requests if request["kind"] != "exception"]


def is_guarded(project):
    """Whether the guard is active, judged by whether it denies `git push`."""
    answer = project.before("bash", {"command": "git push"})
    if answer.get("permissionDecision") != "deny":
        project.after("bash", {"command": "git push"})
    return answer.get("permissionDecision") == "deny"
