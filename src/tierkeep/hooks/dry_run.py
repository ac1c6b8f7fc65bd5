"""What the policy would deny to every agent, for a call that nobody has made."""

from __future__ import annotations

import os

from tierkeep.guard.paths import PathGuard
from tierkeep.guard.violation import Violation
from tierkeep.hooks import pre_tool_use
from tierkeep.hosts import actions
from tierkeep.hosts.event import ToolCall
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.rules import evaluator
from tierkeep.workspace.repo import Repo

# These say only that the guard could not read a text, or whom it was meant for.
_NO_VERDICT = ("unparsed", "too-complex", "caller")


class DryRun:
    def __init__(self, repo: Repo, policy: Policy) -> None:
        owners = [rule.owner for rule in policy.paths if rule.owner]
        names = dict.fromkeys([agents.DEFAULT, *agents.paths(repo), *owners])
        self._guards = [PathGuard(repo, policy, name, os.environ) for name in names]

    def denials(self, shell: str, text: str) -> list[Violation]:
        """Of a command, or with no shell of a tool. One agent that may make the call is enough."""
        call = ToolCall(shell, {"command": text}) if shell else ToolCall(text, {})
        first: list[Violation] = []
        for guard in self._guards:
            if not (found := _denials(call, guard)):
                return []
            first = first or found
        return first


def _denials(call: ToolCall, guard: PathGuard) -> list[Violation]:
    root = guard.repo.root
    analyzed = pre_tool_use.analyze(call, root, guard)
    effects, violations = analyzed.effects, analyzed.violations
    found = [one for one in violations if one.action == "deny" and one.rule not in _NO_VERDICT]
    if not guard.policy.rules:
        return found
    matches = evaluator.matches(guard.policy, actions.from_call(call, effects, root, guard))
    return found + evaluator.violations(
        [m for m in matches if m.action == "deny" and not m.undecided_reason]
    )
