"""Who may dispatch whom."""

from __future__ import annotations

from tierkeep.policy import agents
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

NON_DISPATCHING = ("domain", "task")


def roster(repo: Repo, policy: Policy, team: str) -> list[str]:
    from tierkeep.features.teams import membership

    return membership.roster(repo, policy, team)


def why_not_dispatchable(repo: Repo, policy: Policy, target: str) -> str | None:
    """Why nobody may dispatch an agent."""
    if agents.kind_of(repo, target) != "team":
        return None
    from tierkeep.features.teams import membership

    if not membership.is_completed(repo, policy, target):
        return None
    return (
        f"The team {target} is completed, and is never dispatched. "
        f'To see what it did, call memory_load with {{"agent": "{target}"}}.'
    )


def may_dispatch(repo: Repo, policy: Policy, caller: str, target: str) -> bool:
    defined = agents.find_by_name(repo, caller)
    return (defined is None or defined.has_dispatch_tool()) and not (
        why_not_dispatchable(repo, policy, target)
        or why_cannot_dispatch(repo, policy, caller, target)
    )


def why_cannot_dispatch(repo: Repo, policy: Policy, caller: str, target: str | None) -> str | None:
    """Why an agent's kind forbids it to start `target`, which is None where it may be anybody."""
    kind = agents.kind_of(repo, caller)
    whom = one_line(target, 100) if target else "other agents"
    if kind in NON_DISPATCHING:
        return (
            f"{caller} is a {kind} agent, so it cannot dispatch {whom}. Do the work yourself or "
            "with a built-in sub-agent such as explore, or say in your answer who should do it."
        )
    if kind != "team" or target in (members := roster(repo, policy, caller)):
        return None
    return (
        f"The team {caller} dispatches only its roster, by name, so it cannot dispatch {whom}. "
        f"Its roster is: {one_line(', '.join(members), 600) or 'empty'}. Use one of those or a "
        "built-in sub-agent such as explore, or change the roster first."
    )
