"""The gates for a commit and push that the host makes itself, of every change in the work tree."""

from __future__ import annotations

import time

from tierkeep.git import commit_checks, script_triggers
from tierkeep.git.context import GitContext
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line


def check(git: GitContext, message: str, seconds: float) -> None:
    """Raises Refusal. The policy's commands get `seconds` in all."""
    if (branch := git.branch()) and git.policy.protects_branch(branch):
        raise Refusal(
            f"Nothing was pushed: {one_line(branch)} is a protected branch. "
            f"Start another: {git.new_branch_call()}"
        )
    unpushed = git.query("rev-list", "HEAD", "--not", "--remotes", "--").split()
    if problem := commit_checks.find_secret(git, unpushed):
        raise Refusal(f"Nothing was pushed: {problem} Rewrite that commit with dev_git.")
    changed, accepted = [change.name for change in git.status()], AcceptedFiles(git.repo)
    held = [n for n in changed if git.policy.needs_acceptance(n, git.fold) and accepted.is_held(n)]
    if held:
        raise Refusal(
            f"Nothing was committed: no person has accepted the change to {list_names(held)}. "
            "Commit the rest with dev_commit, and say in your answer that it could not be pushed."
        )
    has_work = not all(map(git.is_memory, changed))
    if has_work:
        commit_checks.run_commands(git, time.monotonic() + seconds)
    head = git.head()
    with git.temp_index(head) as env:
        git.stage([change.name for change in git.status()], env)
        commit_checks.refuse_secrets(git, env)
        if has_work:
            consume_approvals = commit_checks.run_gates(git, env, head)
            script_triggers.before_commit(git, message, env)
            consume_approvals()
