"""Holding each kind of agent to whom it may start, by a tool or in a shell."""

from __future__ import annotations

from tierkeep.features.kinds import dispatch_rules
from tierkeep.guard import self_commands
from tierkeep.guard.violation import Violation
from tierkeep.hosts.copilot.constants import DISPATCH_TOOLS
from tierkeep.policy import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.guard.paths import PathGuard
    from tierkeep.hosts.copilot.payload import ToolCall
    from tierkeep.shell.model import Effects, Run

_TARGET_KEYS = ("agent_type", "agentName", "subagent_type", "agentType", "agent_name", "agent")
# Any other name is a custom agent, though perhaps of the user or of a plugin.
_BUILT_IN = (
    *("explore", "task", "general-purpose", "rubber-duck", "code-review", "research"),
    *("security-review", "plan"),
)
# Copilot's commands that start no session.
_NO_SESSION = (
    *("help", "version", "login", "config", "update", "sessions", "memories", "plugin", "mcp"),
    *("skill", "instruction", "lsp", "completion", "--help", "-h", "--version", "-v"),
)


def _name(guard: PathGuard, title: str) -> str:
    """Hosts differ in whether they mind the case of a name."""
    defined = agents.find_by_title(guard.repo, title) or next(
        (
            a
            for a in agents.load_all(guard.repo)
            if title.lower() in (a.title.lower(), a.name.lower())
        ),
        None,
    )
    return defined.name if defined else title


def _of_tool(call: ToolCall, guard: PathGuard) -> Iterator[str]:
    for title in map(call.fields.get, _TARGET_KEYS):
        if isinstance(title, str) and title:
            built_in = title.lower() in _BUILT_IN and not agents.find_by_title(guard.repo, title)
            yield from [] if built_in else [_name(guard, title)]


def _of_run(run: Run, guard: PathGuard) -> Iterator[str | None]:
    """None stands for anybody. A session with no agent is `default`, who may start anybody."""
    if (words := self_commands.copilot_words(run)) is not None:
        if not words or words[0] not in _NO_SESSION:
            titles = self_commands.OwnCommand(words, False).option("--agent") or [None]
            yield from [_name(guard, title) if title else None for title in titles]
    elif (command := self_commands.recognise(run, guard.repo)) and self_commands.starts_agents(
        command
    ):
        its_own = command.name == "team" and command.operands[1:] == [guard.agent]
        if not (its_own and agents.kind_of(guard.repo, guard.agent) == "team"):
            yield None


def against(call: ToolCall, effects: Effects, guard: PathGuard) -> list[Violation]:
    repo, policy = guard.repo, guard.policy
    targets = [target for run in effects.runs for target in _of_run(run, guard)]
    targets += _of_tool(call, guard) if call.name in DISPATCH_TOOLS else []
    for target in targets:
        reason = dispatch_rules.why_not_dispatchable(repo, policy, target) if target else None
        if reason := reason or dispatch_rules.why_cannot_dispatch(
            repo, policy, guard.agent, target
        ):
            objection = Violation("deny", "kind", target or "other agents", reason)
            objection.final = True
            return [objection]
    return []
