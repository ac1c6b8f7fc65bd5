"""The hooks' part in a team's own rules, clarifications and workflows."""

from __future__ import annotations

import os

from tierkeep.guard.paths import PathGuard
from tierkeep.hosts.copilot import actions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import ToolCall
    from tierkeep.rules.action import Action
    from tierkeep.rules.evaluator import RuleMatch
    from tierkeep.shell.model import Effects
    from tierkeep.workspace.session_state import SessionState

    Examined = list[tuple[ToolCall, Effects]]


def _actions(
    session: HookContext, guard: PathGuard, examined: Examined, *, done: bool
) -> list[Action]:
    cwd = session.event.cwd
    return [deed for pair in examined for deed in actions.from_call(*pair, cwd, guard, done=done)]


def _matches(guard: PathGuard, found: list[Action], lifecycle: str) -> list[RuleMatch]:
    if not any(rule["lifecycle"] == lifecycle for rule in guard.policy.rules):
        return []
    from tierkeep.rules import evaluator

    return evaluator.matches(guard.policy, found, lifecycle)


def _add_warnings(session: HookContext, matches: list[RuleMatch]) -> None:
    if matches:
        from tierkeep.rules import evaluator

        session.output.context += [match.warning() for match in evaluator.distinct(matches)]


def _object(session: HookContext, mark: SessionState, objections: list[Violation]) -> None:
    if objections:
        from tierkeep.hooks import decision

        decision.object_unless_granted(session, mark, objections)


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
        from tierkeep.rules import evaluator

        objections += evaluator.violations(matches)
        _add_warnings(session, [match for match in matches if match.action == "warn"])
    if guard.policy.approvals:
        from tierkeep.features.clarifications import hooks

        objections += hooks.before(session, mark, found)
    _object(session, mark, objections)
    if guard.policy.workflows and session.output.decision != "deny":
        from tierkeep.hooks import script_rules

        _object(session, mark, script_rules.before(session, mark, found))
    if session.output.decision != "deny":
        for deed in {match.call for match in matches if match.action == "ask"}:
            if deed.kind == "ours":
                from tierkeep.approvals import tokens

                tokens.issue(session.repo, deed.agent, [deed.tool, deed.arguments], session.now)


def after(session: HookContext, mark: SessionState, examined: Examined) -> None:
    guard = PathGuard(session.repo, session.policy(), mark.agent, os.environ)
    found = _actions(session, guard, examined, done=True)
    if not session.event.failed:
        _add_warnings(session, _matches(guard, found, "post"))
    if guard.policy.workflows:
        from tierkeep.hooks import script_rules

        script_rules.after(session, mark, found)
