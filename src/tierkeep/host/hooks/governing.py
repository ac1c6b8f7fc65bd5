"""The hooks' part in a team's own rules, clarifications and workflows."""

from __future__ import annotations

import os

from tierkeep.guard.paths import PathGuard
from tierkeep.host.calls import deeds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.governance.deed import Action
    from tierkeep.governance.rules import RuleMatch
    from tierkeep.guard.objection import Violation
    from tierkeep.host.calls.payload import ToolCall
    from tierkeep.host.hooks.session import HookContext
    from tierkeep.shell.model import Effects
    from tierkeep.workspace.marks import SessionState

    Examined = list[tuple[ToolCall, Effects]]


def _actions(
    session: HookContext, guard: PathGuard, examined: Examined, *, done: bool
) -> list[Action]:
    cwd = session.event.cwd
    return [deed for pair in examined for deed in deeds.from_call(*pair, cwd, guard, done=done)]


def _matches(guard: PathGuard, found: list[Action], lifecycle: str) -> list[RuleMatch]:
    if not any(rule["lifecycle"] == lifecycle for rule in guard.policy.rules):
        return []
    from tierkeep.governance import rules

    return rules.matches(guard.policy, found, lifecycle)


def _add_warnings(session: HookContext, matches: list[RuleMatch]) -> None:
    if matches:
        from tierkeep.governance import rules

        session.output.context += [match.warning() for match in rules.distinct(matches)]


def _object(session: HookContext, mark: SessionState, objections: list[Violation]) -> None:
    if objections:
        from tierkeep.host.hooks import objecting

        objecting.object_unless_granted(session, mark, objections)


def before(
    session: HookContext,
    mark: SessionState,
    guard: PathGuard,
    examined: Examined,
    guards: list[Violation],
) -> None:
    """Answer for the guard's objections and the team's together, so that one grant covers all."""
    found = _actions(session, guard, examined, done=False)
    matches = _matches(guard, found, "pre")
    objections = list(guards)
    if matches:
        from tierkeep.governance import rules

        objections += rules.violations(matches)
        _add_warnings(session, [match for match in matches if match.action == "warn"])
    if guard.policy.approvals:
        from tierkeep.host.hooks import clarifying

        objections += clarifying.before(session, mark, found)
    _object(session, mark, objections)
    if guard.policy.workflows and session.output.decision != "deny":
        from tierkeep.host.hooks import workflows

        _object(session, mark, workflows.before(session, mark, found))
    if session.output.decision != "deny":
        for deed in {match.deed for match in matches if match.action == "ask"}:
            if deed.kind == "ours":
                from tierkeep.approvals import passes

                passes.issue(session.repo, deed.agent, [deed.tool, deed.arguments], session.now)


def after(session: HookContext, mark: SessionState, examined: Examined) -> None:
    guard = PathGuard(session.repo, session.policy(), mark.agent, os.environ)
    found = _actions(session, guard, examined, done=True)
    if not session.event.failed:
        _add_warnings(session, _matches(guard, found, "post"))
    if guard.policy.workflows:
        from tierkeep.host.hooks import workflows

        workflows.after(session, mark, found)
