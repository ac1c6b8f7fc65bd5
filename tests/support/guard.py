"""Ask the guard about a tool call in this process, which is quick enough for tables of cases."""

import os
from unittest import mock

from tierkeep.guard.call_check import find_violations
from tierkeep.guard.paths import PathGuard
from tierkeep.hosts.event import ToolCall
from tierkeep.hosts.tool_calls import effects_of
from tierkeep.policy import current
from tierkeep.workspace.repo import Repo


def guard_decision(project, tool, arguments, agent="default"):
    """Return `deny`, `ask` or None. For a shell, `arguments` may be the command alone."""
    repo = Repo(str(project.root))
    with mock.patch.dict(os.environ, project.env, clear=True):
        guard = PathGuard(repo, current.load(repo), agent, os.environ)
        found = find_violations(
            effects_of(ToolCall(tool, arguments), repo.root, guard.protected_files_under), guard
        )
    return found[0].action if found else None
