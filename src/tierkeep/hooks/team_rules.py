"""Applies a team's own rules, its features' checks and its workflows, before and after a call."""

from __future__ import annotations

import os

from tierkeep import features
from tierkeep.guard.paths import PathGuard
from tierkeep.hosts.actions import from_call
from tierkeep.hosts.hook_output import Decision

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.tool_calls import AnalyzedCall
    from tierkeep.rules.action import Action
    from tierkeep.rules.evaluator import RuleMatch
    from tierkeep.workspace.session_state import SessionState


def decide(
    context: HookContext, state: SessionState, calls: list[AnalyzedCall], guard: PathGuard
) -> tuple[Decision, list[str]]:
    """Decide on the guard's violations and the team's together, so that one approval covers all.

    Returns the decision, and the warnings that go with it.
    """
    repo, policy = context.repo, guard.policy
    actions = _actions(context, calls, guard, done=False)
    violations = [violation for call in calls for violation in call.violations]
    if matches := _matches(guard, actions, "pre"):
        from tierkeep.rules import evaluator

        violations += evaluator.violations(matches)
    warnings = context.keep(_warnings([match for match in matches if match.action == "warn"]))
    for feature in features.hooks("check_actions", repo, policy, state.agent):
        violations += feature.check_actions(repo, state.agent, actions, context.now)
    decision = context.fallback.decision = _deny(context, state, violations)
    if policy.workflows and not decision.denied:
        from tierkeep.hooks import script_rules

        failed, messages = script_rules.before_call(context, state.agent, actions)
        warnings += messages
        if failed:
            denied = _deny(context, state, failed)
            decision = Decision(denied.verdict, denied.reason, decision.request_id)
    if not decision.denied:
        _issue_tokens(context, matches)
    return decision, warnings


def after_call(context: HookContext, state: SessionState, calls: list[AnalyzedCall]) -> list[str]:
    guard = PathGuard(context.repo, context.policy(), state.agent, os.environ)
    actions = _actions(context, calls, guard, done=True)
    matches = [] if context.event.failed else _matches(guard, actions, "post")
    messages = context.keep(_warnings(matches))
    if guard.policy.workflows:
        from tierkeep.hooks import script_rules

        messages += script_rules.after_call(context, state.agent, actions)
    return messages


def _actions(
    context: HookContext, calls: list[AnalyzedCall], guard: PathGuard, *, done: bool
) -> list[Action]:
    cwd = context.event.cwd
    return [a for one in calls for a in from_call(one.call, one.effects, cwd, guard, done=done)]


def _matches(guard: PathGuard, actions: list[Action], lifecycle: str) -> list[RuleMatch]:
    if not any(rule["lifecycle"] == lifecycle for rule in guard.policy.rules):
        return []
    from tierkeep.rules import evaluator

    return evaluator.matches(guard.policy, actions, lifecycle)


def _warnings(matches: list[RuleMatch]) -> list[str]:
    if not matches:
        return []
    from tierkeep.rules import evaluator

    return [match.warning() for match in evaluator.distinct(matches)]


def _deny(context: HookContext, state: SessionState, violations: list[Violation]) -> Decision:
    if not violations:
        return Decision()
    from tierkeep.hooks import denial

    return denial.decide(context, state, violations)


def _issue_tokens(context: HookContext, matches: list[RuleMatch]) -> None:
    """Our tools apply the rules again. A token tells one that the person was already asked."""
    for action in {match.call for match in matches if match.action == "ask"}:
        if action.kind == "ours":
            from tierkeep.approvals import tokens

            tokens.issue(context.repo, action.agent, [action.tool, action.arguments], context.now)
