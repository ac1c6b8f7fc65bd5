"""Denies a call that starts an agent which the caller's kind may not start."""

from __future__ import annotations

from tierkeep.features.agent_kinds import dispatch_rules
from tierkeep.guard import self_commands
from tierkeep.guard.violation import Violation
from tierkeep.hosts.constants import (
    BUILT_IN_AGENTS,
    COMMANDS_WITHOUT_SESSION,
)
from tierkeep.policy import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.paths import PathGuard
    from tierkeep.shell.model import Effects, Run
    from tierkeep.workspace.repo import Repo


def check_dispatch(titles: list[str], effects: Effects, guard: PathGuard) -> list[Violation]:
    repo, policy = guard.repo, guard.policy
    targets = [target for run in effects.runs for target in _started_by(run, guard)]
    for title in titles:
        if title.lower() not in BUILT_IN_AGENTS or agents.find_by_title(repo, title):
            targets.append(_agent_name(repo, title))
    for target in targets:
        reason = dispatch_rules.why_not_dispatchable(repo, policy, target) if target else None
        reason = reason or dispatch_rules.why_cannot_dispatch(repo, policy, guard.agent, target)
        if reason:
            violation = Violation("deny", "kind", target or "other agents", reason)
            violation.final = True
            return [violation]
    return []


def _agent_name(repo: Repo, title: str) -> str:
    """Hosts differ in whether they mind the case of a name."""
    if defined := agents.find_by_title(repo, title):
        return defined.name
    for defined in agents.load_all(repo):
        if title.lower() in (defined.title.lower(), defined.name.lower()):
            return defined.name
    return title


def _started_by(run: Run, guard: PathGuard) -> list[str | None]:
    """None stands for any agent. A session with no agent is `default`, which may start any."""
    words = self_commands.copilot_words(run)
    if words is not None:
        if words and words[0] in COMMANDS_WITHOUT_SESSION:
            return []
        titles = self_commands.OwnCommand(words, False).option("--agent") or [None]
        return [_agent_name(guard.repo, title) if title else None for title in titles]
    command = self_commands.recognise(run, guard.repo)
    if not (command and self_commands.starts_agents(command)):
        return []
    runs_itself = command.name == "team" and command.operands[1:] == [guard.agent]
    return [] if runs_itself and agents.kind_of(guard.repo, guard.agent) == "team" else [None]
