"""A team's rules on our own tools, which a script can call where no hook sees it.

The hook spends a person's grant and leaves a pass, which the tool takes in its turn. A call with
no pass needs a grant of its own.
"""

from __future__ import annotations

import os

from tierkeep.rules.action import Action, Edit
from tierkeep.shell.model import Effects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

_WRITES_ITS_PATH = ("data_write",)


def action_for(repo: Repo, tool: str, agent: str, arguments: dict[str, Any]) -> Action:
    action = Action(tool, agent, arguments, Effects())
    action.kind = "ours"
    action.tool_names.append(f"tierkeep-{tool}")
    given = arguments.get("paths")
    for path in [arguments.get("path"), *(given if isinstance(given, list) else [given])]:
        if isinstance(path, str) and "\0" not in path:
            place = repo.path(path.replace("\\", "/")) if not os.path.isabs(path) else path
            name = repo.relative(place)
            edit = Edit("edit", place if name is None else name)
            edit.absolute_path, action.ignore_case = os.path.realpath(place), repo.ignores_case()
            (action.edits if tool in _WRITES_ITS_PATH else action.named_files).append(edit)
    return action


def enforce(repo: Repo, policy: Policy, action: Action, now: float) -> None:
    """Raises Refusal."""
    from tierkeep.rules import evaluator

    objections = evaluator.violations(evaluator.matches(policy, [action]))
    if not objections:
        return
    from tierkeep.approvals import escalation, tokens
    from tierkeep.workspace import journal, jsontext
    from tierkeep.workspace.errors import Refusal
    from tierkeep.workspace.text.sanitizer import sanitize

    first = objections[0]
    reasons = "\n".join([f"{one.reason}\n(Tierkeep rule: {one.rule})" for one in objections])
    if first.final:
        broken = {one.rule: one.subject for one in objections}
        journal.log_event(repo, "denial", now, agent=action.agent, call=action.tool, rules=broken)
        raise Refusal(f"{action.tool} did nothing. {reasons}")
    if tokens.redeem(repo, action.agent, [action.tool, action.arguments], now):
        return
    try:
        escalation.require_approval(
            *(repo, policy, action.agent, [action.tool, action.arguments], now),
            summary=f"call {action.tool} ({', '.join([one.rule for one in objections])})",
            fallback=first.fallback,
            timeout=first.timeout,
            detail=sanitize(jsontext.dumps(action.arguments), 4000),
        )
    except Refusal as refusal:
        refusal.args = (f"{action.tool} did nothing. {reasons}\n{refusal}",)
        raise
