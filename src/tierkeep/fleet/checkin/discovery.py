"""Who takes part in a check-in, and why the others do not."""

from __future__ import annotations

from dataclasses import dataclass

from tierkeep.fleet.checkin import asking
from tierkeep.fleet.teams import standing
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_KINDS = {"orchestrator": "an orchestrator", "task": "a task agent", "team": "a team"}


@dataclass(frozen=True)
class Roll:
    asked: list[str]
    left_out: dict[str, str]
    problems: list[str]


def discover(repo: Repo, policy: Policy) -> Roll:
    reasons = dict.fromkeys(asking.settings(policy).exclude, "under checkin.exclude in the policy")
    problems = []
    for team in standing.names(repo, policy):
        reasons[team] = _KINDS["team"]
        try:
            manifest = standing.load(repo, policy, team)
        except Refusal as refusal:
            problems.append(str(refusal))
            continue
        for member in manifest.members if manifest.head.state != "completed" else ():
            if member.dedicated:
                name = standing.resolved(repo, member.name)
                reasons.setdefault(name, f"dedicated to the team {team}")
    roll = Roll([], {}, problems)
    for agent in sorted(agents.load_all(repo), key=lambda agent: agent.name):
        marked = [f"marked {label}" for label in ("utility", "test") if label in agent.labels]
        reason = _KINDS.get(agent.kind or "") or ", ".join(marked) or reasons.get(agent.name)
        if not (reason or agent.described):
            reason = "it has no description, so Copilot does not load it"
        if reason:
            roll.left_out[agent.name] = reason
        else:
            roll.asked.append(agent.name)
    return roll


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`."""
    return [
        f"`checkin.exclude` names the agent {name}, and there is none."
        for name in asking.settings(policy).exclude
        if not agents.find_by_name(repo, name)
    ]
