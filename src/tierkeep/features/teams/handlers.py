"""The handlers of team_status, team_update and team_progress."""

from __future__ import annotations

from typing import Any

from tierkeep.features.teams import membership, overview, updates
from tierkeep.tools.dispatch import ToolContext
from tierkeep.workspace.errors import Refusal


def _team(call: ToolContext, arguments: dict[str, Any]) -> str:
    """The one that is named, else the caller itself, else the only one that it works for."""
    repo, policy, agent = call.repo, call.policy, call.caller.agent
    known = overview.names(repo)
    if "team" in arguments or agent in known:
        return str(arguments.get("team", agent))
    going = [name for name in known if not membership.is_completed(repo, policy, name)]
    own = [name for name in going if agent in membership.roster(repo, policy, name)]
    if len(own) != 1:
        raise Refusal(f"Name the `team`. There are: {', '.join(own or known) or 'none'}.")
    return own[0]


def _answer(call: ToolContext, team: str, changed: list[str]) -> dict[str, object]:
    now = overview.load(call.repo, call.policy, team, call.now)
    result: dict[str, object] = {"changed": changed, "progress": overview.headline(now)}
    if now.ready:
        result["ready_to_complete"] = now.ready
    return result


def status(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    team = overview.load(call.repo, call.policy, _team(call, arguments), call.now)
    return {"team": team.name, "status": team.status, "text": overview.render(team)}


def update(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    if not arguments:
        raise Refusal("Nothing was written. Give something to change, such as `phases`.")
    agent = call.caller.agent
    return _answer(call, agent, updates.update(call.repo, call.policy, agent, arguments, call.now))


def progress(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    team = _team(call, arguments)
    changed = updates.record_progress(
        call.repo, call.policy, team, call.caller.agent, arguments, call.now
    )
    return _answer(call, team, changed)
