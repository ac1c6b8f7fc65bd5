"""Runs the team's script rules (workflows) that a commit or a push triggers."""

from __future__ import annotations

import shutil
import time
from typing import Any

from tierkeep.git.client import Env
from tierkeep.git.context import GitContext
from tierkeep.rules.scripts import git_events, selection, workflow_runner
from tierkeep.workspace import files, journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names

_READ_SECONDS = 120


def _has_workflows(context: GitContext, kind: str, *lifecycles: str) -> bool:
    workflows = context.policy.workflows
    return any(selection.find_triggers(workflows, kind, lifecycle) for lifecycle in lifecycles)


def _run_workflows(
    context: GitContext, kind: str, details: dict[str, Any], lifecycle: str, env: Env = None
) -> None:
    root = context.repo.root
    event = git_events.event(kind, details, lifecycle, root, context.now) | {"agent": context.agent}
    runner = workflow_runner.WorkflowRunner(context.repo, time.time() + workflow_runner.GIT_SECONDS)
    runner.env.update(env or {})
    runner.run(selection.select_jobs(context.policy.workflows, [event], root, context.fold))
    blocking = [failure for failure in runner.failures if failure.blocking and lifecycle == "pre"]
    if blocking:
        rules = {failure.name: kind for failure in blocking}
        journal.log_event(context.home, "denial", context.now, agent=context.agent, rules=rules)
        words = "\n".join(failure.message for failure in blocking)
        verb = "committed" if kind == "commit" else "pushed"
        raise Refusal(f"Nothing was {verb}. {words}\nFix the cause, and call again.")
    context.notes += [*runner.context, *[failure.message for failure in runner.failures]]


def before_commit(context: GitContext, message: str, env: Env) -> None:
    """`env` names the index that is about to be committed. Raises Refusal."""
    if not _has_workflows(context, "commit", "pre"):
        return
    git = git_events.GitEventReader(context.repo.root, _READ_SECONDS, dict(env or {}))
    details = git.pending_commit(message, git.files("diff", "--cached"))
    paths = {file["path"]: context.repo.path(file["path"]) for file in details["files"]}
    signatures = {name: files.signature(path) for name, path in paths.items()}
    with context.temp_folder() as folder:
        # The workflow gets a copy of the index, so that it cannot add to what has been checked.
        index = (env or {}).get("GIT_INDEX_FILE", f"{context.git_dir}/index")
        copy = shutil.copy2(index, f"{folder}/index")
        _run_workflows(context, "commit", details, "pre", {"GIT_INDEX_FILE": copy})
    touched = {name for name, path in paths.items() if files.signature(path) != signatures[name]}
    if touched and (changed := sorted(touched.intersection(context.diff_names(env=env)))):
        names = list_names(changed)
        context.notes.append(f"A workflow changed {names}. That is not in this commit.")


def after_commit(context: GitContext) -> None:
    if _has_workflows(context, "commit", "post"):
        details = git_events.GitEventReader(context.repo.root, _READ_SECONDS).last_commit()
        _run_workflows(context, "commit", details, "post")


def before_push(context: GitContext, remote: str, source: str, ref: str) -> dict[str, Any] | None:
    """Return the details of the push, for `after_push`. Raises Refusal."""
    if not _has_workflows(context, "push", "pre", "post"):
        return None
    details = git_events.GitEventReader(context.repo.root, _READ_SECONDS).push(remote, source, ref)
    _run_workflows(context, "push", details, "pre")
    if context.find_commit(source) != details["after"]:
        raise Refusal("Nothing was pushed: the branch moved while the workflows ran. Call again.")
    return details


def after_push(context: GitContext, details: dict[str, Any] | None) -> None:
    if details:
        _run_workflows(context, "push", details, "post")
