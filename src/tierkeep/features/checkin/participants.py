"""Who takes part in a check-in, and why the others do not."""

from __future__ import annotations

from dataclasses import dataclass

from tierkeep.features.checkin import parallel_runs
from tierkeep.features.teams import membership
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
    reasons = dict.fromkeys(
        parallel_runs.settings(policy).exclude, "under checkin.exclude in the policy"
    )
    problems = []
    for team in membership.names(repo, policy):
        reasons[team] = _KINDS["team"]
        try:
            manifest = membership.load(repo, policy, team)
        except Refusal as refusal:
            problems.append(str(refusal))
            continue
        for member in manifest.members if manifest.head.state != "completed" else ():
            if member.dedicated:
                name = membership.agent_name(repo, member.name)
                reasons.setdefault(name, f"dedicated to the team {team}")
    roll = Roll([], {}, problems)
    for agent in sorted(agents.load_all(repo), key=lambda agent: agent.name):
        marked = [f"marked {label}" for label in ("utility", "test") if label in agent.labels]
        reason = _KINDS.get(agent.kind or "") or ", ".join(marked) or reasons.get(agent.name)
        if not (reason or agent.has_description):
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
        for name in parallel_runs.settings(policy).exclude
        if not agents.find_by_name(repo, name)
    ]
