"""The hooks' part in a team's own rules, clarifications and workflows."""

from __future__ import annotations

import os

from tierkeep.guard.paths import Protection
from tierkeep.host.calls import deeds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.governance.deed import Deed
    from tierkeep.governance.rules import Match
    from tierkeep.guard.objection import Objection
    from tierkeep.host.calls.payload import ToolCall
    from tierkeep.host.hooks.session import Session
    from tierkeep.shell.model import Effects
    from tierkeep.workspace.marks import Mark

    Examined = list[tuple[ToolCall, Effects]]


def _deeds(session: Session, guard: Protection, examined: Examined, *, done: bool) -> list[Deed]:
    cwd = session.event.cwd
    return [deed for pair in examined for deed in deeds.of(*pair, cwd, guard, done=done)]


def _matches(guard: Protection, found: list[Deed], lifecycle: str) -> list[Match]:
    if not any(rule["lifecycle"] == lifecycle for rule in guard.policy.rules):
        return []
    from tierkeep.governance import rules

    return rules.matches(guard.policy, found, lifecycle)


def _tell(session: Session, matches: list[Match]) -> None:
    if matches:
        from tierkeep.governance import rules

        session.answer.context += [match.warning() for match in rules.distinct(matches)]


def _object(session: Session, mark: Mark, objections: list[Objection]) -> None:
    if objections:
        from tierkeep.host.hooks import objecting

        objecting.object_unless_granted(session, mark, objections)


def before(
    session: Session, mark: Mark, guard: Protection, examined: Examined, guards: list[Objection]
) -> None:
    """Answer for the guard's objections and the team's together, so that one grant covers all."""
    found = _deeds(session, guard, examined, done=False)
    matches = _matches(guard, found, "pre")
    objections = list(guards)
    if matches:
        from tierkeep.governance import rules

        objections += rules.objections(matches)
        _tell(session, [match for match in matches if match.action == "warn"])
    if guard.policy.approvals:
        from tierkeep.host.hooks import clarifying

        objections += clarifying.before(session, mark, found)
    _object(session, mark, objections)
    if guard.policy.workflows and session.answer.decision != "deny":
        from tierkeep.host.hooks import workflows

        _object(session, mark, workflows.before(session, mark, found))
    if session.answer.decision != "deny":
        for deed in {match.deed for match in matches if match.action == "ask"}:
            if deed.kind == "ours":
                from tierkeep.approvals import passes

                passes.leave(session.repo, deed.agent, [deed.tool, deed.arguments], session.now)


def after(session: Session, mark: Mark, examined: Examined) -> None:
    guard = Protection(session.repo, session.policy(), mark.agent, os.environ)
    found = _deeds(session, guard, examined, done=True)
    if not session.event.failed:
        _tell(session, _matches(guard, found, "post"))
    if guard.policy.workflows:
        from tierkeep.host.hooks import workflows

        workflows.after(session, mark, found)
