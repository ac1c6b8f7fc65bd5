"""The team's workflows that a commit or a push sets off."""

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

_SECONDS = 120


def _awaited(tree: GitContext, kind: str, *lifecycles: str) -> bool:
    workflows = tree.policy.workflows
    return any(selection.find_triggers(workflows, kind, lifecycle) for lifecycle in lifecycles)


def _fire(
    tree: GitContext, kind: str, about: dict[str, Any], lifecycle: str, env: Env = None
) -> None:
    root = tree.repo.root
    event = {**git_events.event(kind, about, lifecycle, root, tree.now), "agent": tree.agent}
    runner = workflow_runner.WorkflowRunner(tree.repo, time.time() + workflow_runner.GIT_SECONDS)
    runner.env.update(env or {})
    runner.run(selection.select_jobs(tree.policy.workflows, [event], root, tree.fold))
    stopping = [failure for failure in runner.failures if failure.blocking and lifecycle == "pre"]
    if stopping:
        rules = {failure.name: kind for failure in stopping}
        journal.log_event(tree.home, "denial", tree.now, agent=tree.agent, rules=rules)
        words = "\n".join(failure.message for failure in stopping)
        done = "committed" if kind == "commit" else "pushed"
        raise Refusal(f"Nothing was {done}. {words}\nMend the cause, and call again.")
    tree.notes += [*runner.context, *[failure.message for failure in runner.failures]]


def before_commit(tree: GitContext, message: str, env: Env) -> None:
    """`env` names the index that is about to be committed. Raises Refusal."""
    if not _awaited(tree, "commit", "pre"):
        return
    git = git_events.GitEventReader(tree.repo.root, _SECONDS, dict(env or {}))
    about = git.pending_commit(message, git.files("diff", "--cached"))
    paths = {file["path"]: tree.repo.path(file["path"]) for file in about["files"]}
    were = {name: files.signature(path) for name, path in paths.items()}
    with tree.scratch() as folder:
        # A copy, so that a step sees what is staged and cannot add to what has been checked.
        index = (env or {}).get("GIT_INDEX_FILE", f"{tree.git_dir}/index")
        _fire(tree, "commit", about, "pre", {"GIT_INDEX_FILE": shutil.copy2(index, f"{folder}/i")})
    touched = {name for name, path in paths.items() if files.signature(path) != were[name]}
    if touched and (changed := sorted(touched.intersection(tree.differing(env=env)))):
        tree.notes.append(f"A workflow changed {list_names(changed)}. That is not in this commit.")


def after_commit(tree: GitContext) -> None:
    if _awaited(tree, "commit", "post"):
        _fire(
            tree,
            "commit",
            git_events.GitEventReader(tree.repo.root, _SECONDS).last_commit(),
            "post",
        )


def before_push(tree: GitContext, remote: str, source: str, ref: str) -> dict[str, Any] | None:
    """Gives what `after_push` needs. Raises Refusal."""
    if not _awaited(tree, "push", "pre", "post"):
        return None
    about = git_events.GitEventReader(tree.repo.root, _SECONDS).push(remote, source, ref)
    _fire(tree, "push", about, "pre")
    if tree.find(source) != about["after"]:
        raise Refusal("Nothing was pushed: the branch moved while the workflows ran. Call again.")
    return about


def after_push(tree: GitContext, about: dict[str, Any] | None) -> None:
    if about:
        _fire(tree, "push", about, "post")
