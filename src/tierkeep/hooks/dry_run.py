"""What the policy would deny to every agent, for a call that nobody has made."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tierkeep.guard.paths import PathGuard
from tierkeep.guard.violation import Violation
from tierkeep.hooks import pre_tool_use
from tierkeep.hosts import actions
from tierkeep.hosts.event import ToolCall
from tierkeep.policy import agents
from tierkeep.policy.model import Policy, match_wildcard
from tierkeep.rules import evaluator
from tierkeep.workspace.repo import Repo

# These say only that the guard could not read a text, or whom it was meant for.
_NO_VERDICT = ("unparsed", "too-complex", "caller")


class DryRun:
    def __init__(self, repo: Repo, policy: Policy) -> None:
        owners = [rule.owner for rule in policy.paths if rule.owner]
        patterns = list(_agent_patterns([rule["when"] for rule in policy.rules]))
        # Agents that the policy cannot tell apart get the same answer, so one stands for them all.
        distinct: dict[tuple[object, ...], str] = {}
        for name in [agents.DEFAULT, *agents.paths(repo), *owners]:
            kind = agents.kind_of(repo, name)
            # Only a team may run itself.
            has_own_rights = name in owners or name == agents.DEFAULT or kind == "team"
            matched = [match_wildcard(pattern.lower(), name.lower()) for pattern in patterns]
            distinct.setdefault((name if has_own_rights else "", kind, *matched), name)
        self._guards = [PathGuard(repo, policy, name, os.environ) for name in distinct.values()]

    def denials(self, shell: str, text: str) -> list[Violation]:
        """Of a command, or with no shell of a tool. One agent that may make the call is enough."""
        call = ToolCall(shell, {"command": text}) if shell else ToolCall(text, {})
        first: list[Violation] = []
        for guard in self._guards:
            if not (found := _denials(call, guard)):
                return []
            first = first or found
        return first


def _agent_patterns(conditions: object) -> Iterator[str]:
    """The patterns of each condition on the agent's name, however deeply it is nested."""
    match conditions:
        case ["agent", [*patterns]]:
            yield from map(str, patterns)
        case [*inner]:
            for condition in inner:
                yield from _agent_patterns(condition)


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
