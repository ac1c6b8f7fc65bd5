"""Helpers for the tests of rollback."""

import json

from projects import MEMORY
from tierkeep.workspace import journal
from tierkeep.workspace.repo import Repo

CORE, WORKING = f"{MEMORY}/core.md", f"{MEMORY}/working.md"
POLICY = ".github/tierkeep/policy.yml"
MAKE = {"command": "make"}


def script(project, text, **more):
    """Run shell text where the check before a call cannot see it."""
    project.write("../job.sh", text)
    return project.agent_runs("sh ../job.sh", **more)


def during(project, act, payload=None):
    """Something happens while a call is open. Returns what the agent is then told."""
    project.before("bash", MAKE, payload)
    act()
    return project.after("bash", MAKE, payload).get("additionalContext", "")


def append(project, name, text="- By hand\n"):
    project.write(name, project.read(name) + text)


def trail(project):
    return journal.lines(Repo(str(project.root)))


def waiting(project):
    """The requests about files. Each denial files one of another kind."""
    requests = json.loads(project.tierkeep("approve", "--json").stdout)["requests"]
    return [request for request in requests if request["kind"] != "exception"]


def is_guarded(project):
    """Whether raw git is denied."""
    answer = project.before("bash", {"command": "git push"})
    if answer.get("permissionDecision") != "deny":
        project.after("bash", {"command": "git push"})
    return answer.get("permissionDecision") == "deny"
