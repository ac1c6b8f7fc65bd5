"""Enforces a team's rules inside Tierkeep's own tools, which a script can call unseen by any hook.

When the hook uses up a person's approval, it issues a token, which the tool then redeems. A call
without a token needs an approval of its own.
"""

from __future__ import annotations

import os

from tierkeep.rules.action import Action, Edit
from tierkeep.shell.model import Effects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

_WRITING_TOOLS = ("data_write",)
_GIT_VERBS = {
    "dev_commit": "commit",
    "dev_publish": "push",
    "dev_branch": "branch switch checkout worktree",
    "dev_files": "add stage restore reset checkout clean rm mv",
    "dev_sync": "pull merge rebase cherry-pick revert am reset",
    "dev_stash": "stash",
}


def _git_command(words: list[str]) -> str:
    import shlex

    return shlex.join(["git", *words[words[:1] == ["git"] :]])


def effects_of(command: str, folder: str) -> Effects:
    from tierkeep import shell

    try:
        return shell.effects(command, shell.Context(folder, os.environ))
    except shell.TooComplex:
        return Effects()  # The tool refuses it.


def action_for(repo: Repo, tool: str, agent: str, arguments: dict[str, object]) -> Action:
    action = Action(tool, agent, arguments, Effects())
    if tool == "dev_git":
        given = arguments.get("args")
        words = [str(word) for word in given] if isinstance(given, list) else []
        folder = os.path.join(repo.root, str(arguments.get("cwd", "")).replace("\0", ""))
        action.effects = effects_of(_git_command(words), folder)
        # A rule on another git tool also holds where dev_git does that tool's job.
        verbs = {change.subcommand for change in action.effects.git}
        action.tool_names += [name for name, own in _GIT_VERBS.items() if verbs & {*own.split()}]
    action.kind = "ours"
    action.tool_names.append(f"tierkeep-{tool}")
    paths = arguments.get("paths")
    for path in [arguments.get("path"), *(paths if isinstance(paths, list) else [paths])]:
        if isinstance(path, str) and "\0" not in path:
            absolute = path if os.path.isabs(path) else repo.path(path.replace("\\", "/"))
            name = repo.relative(absolute)
            edit = Edit("edit", absolute if name is None else name)
            edit.absolute_path, action.ignore_case = os.path.realpath(absolute), repo.ignores_case()
            (action.edits if tool in _WRITING_TOOLS else action.named_files).append(edit)
    return action


def enforce(repo: Repo, policy: Policy, action: Action, now: float) -> None:
    """Raises Refusal if a rule forbids the call, or requires an approval that it lacks."""
    from tierkeep.rules import evaluator

    violations = evaluator.violations(evaluator.matches(policy, [action]))
    if not violations:
        return
    from tierkeep.approvals import escalation, tokens
    from tierkeep.workspace import journal, jsontext
    from tierkeep.workspace.errors import Refusal
    from tierkeep.workspace.text.sanitizer import sanitize

    first, call = violations[0], [action.tool, action.arguments]
    reasons = "\n".join([f"{v.reason}\n(Tierkeep rule: {v.rule})" for v in violations])
    if first.final:
        subjects = {violation.rule: violation.subject for violation in violations}
        journal.log_event(repo, "denial", now, agent=action.agent, call=action.tool, rules=subjects)
        raise Refusal(f"{action.tool} did nothing. {reasons}")
    if tokens.redeem(repo, action.agent, call, now):
        return
    try:
        escalation.require_approval(
            repo,
            policy,
            action.agent,
            call,
            now,
            summary=f"call {action.tool} ({', '.join([v.rule for v in violations])})",
            fallback=first.fallback,
            timeout=first.timeout,
            detail=sanitize(jsontext.dumps(action.arguments), 4000),
        )
    except Refusal as refusal:
        refusal.args = (f"{action.tool} did nothing. {reasons}\n{refusal}",)
        raise
