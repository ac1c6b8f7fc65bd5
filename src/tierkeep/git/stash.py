"""The actions of dev_stash, which touch only the files that an agent may edit."""

from __future__ import annotations

from collections.abc import Sequence

from tierkeep.git import snapshots, step_paths
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.git.step_paths import Reach
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import error_output, list_names, one_line


def entries(context: GitContext) -> list[tuple[str, str]]:
    """Each stash's commit and message, newest first."""
    return context.reflog("refs/stash")


def save(context: GitContext, paths: Sequence[str] | None, message: str | None) -> GitResult:
    """Build the stash's commits directly, since `git stash push PATHS` records the whole index."""
    context.check_idle()
    head, paths = context.head(), paths or ["."]
    if head is None:
        raise Refusal("Nothing can be stashed before the first commit.")
    message = one_line(message or f"work of {context.agent}")
    title = f"On {context.branch() or '(no branch)'}: {message}"
    changes = context.status()
    names = context.select(paths, (change.name for change in changes))
    names = context.without_protected(paths, names, "stashed")
    if not names:
        raise Refusal(" ".join(["There was nothing to stash.", *context.notes]))
    context.check_no_protected_occupants(names)
    tracked = {change.name for change in changes if not change.untracked}.intersection(names)
    # The stash will not hold all of these, so the safety net must keep them.
    incomplete = context.ignored(names) | context.filtered(names)
    with context.net.changing(Reach(replace=names)):
        untracked_commit = None
        if untracked := [name for name in names if name not in tracked]:
            with context.temp_index(None) as env:
                context.stage(untracked, env)
                untracked_commit = snapshots.commit_index(context, env, "untracked files")
        with context.temp_index(head) as env:
            index = context.staged_entries()
            context.set_entries({n: entry for n, entry in index.items() if n in tracked}, env)
            staged = snapshots.commit_index(context, env, "index", head)
            context.stage(tracked, env)
            commit = snapshots.commit_index(context, env, title, head, staged, untracked_commit)
        context.reset_files(names, head)
        # This comes last, so that a failure leaves no entry in the stash that all worktrees share.
        context.run("stash", "store", f"--message={title}", commit)
        context.net.exempt(set(names) - incomplete, stash=commit)
    return {"stash": commit[:12], **capped_list("files", names)}


def _find(context: GitContext, ref: str | None) -> tuple[str, list[str]]:
    """Return a stash's commit and its files. Refuse a stash that holds a protected file."""
    if ref is None and not entries(context):
        raise Refusal("There is no stash.")
    commit = context.require_commit(ref or "refs/stash")
    base, index, index_base = (context.find_commit(commit + end) for end in ("^", "^2", "^2^"))
    if not index or index_base != base:
        raise Refusal(f"'{one_line(ref or commit)}' is not a stash. dev_status lists them.")
    names = context.changed_in(commit) + context.changed_in(f"{commit}^2")
    if context.find_commit(f"{commit}^3"):
        names += context.files_in(f"{commit}^3")
    names = list(dict.fromkeys(names))
    if protected := [name for name in names if context.is_protected(name)]:
        raise Refusal(
            f"Nothing was done: this stash holds {list_names(protected)}, which you may not "
            "change. Ask the person to deal with it, or take other files from it with "
            + context.restore_call(["."], commit[:12])
        )
    return commit, names


def _drop(context: GitContext, commit: str) -> bool:
    for number, (found, _) in enumerate(entries(context)):
        if found == commit:
            context.net.record(Reach())
            context.run("stash", "drop", "--quiet", f"stash@{{{number}}}")
            return True
    return False


def apply(context: GitContext, ref: str | None, *, then_drop: bool = False) -> GitResult:
    context.check_idle()
    commit, names = _find(context, ref)
    with context.net.changing(step_paths.for_stash(context, commit, names)):
        outcome = context.try_run("stash", "apply", "--quiet", commit)
        conflicts = list(context.conflicts())
        if outcome.returncode and not conflicts:
            raise context.failure("git stash failed, and the stash is kept", outcome)
    if conflicts:
        resolve = context.resolve_call(conflicts)
        advice = f"Edit them and call {resolve}. The stash is kept until you drop it."
        if "untracked" in outcome.text:
            error = error_output(outcome)
            context.notes.append(f"Its untracked files were not all restored. Git said:\n{error}")
        return {"stash": commit[:12], **capped_list("conflicts", conflicts), "next": advice}
    dropped = then_drop and _drop(context, commit)
    return {"stash": commit[:12], **capped_list("files", names), "dropped": dropped}


def pop(context: GitContext, ref: str | None) -> GitResult:
    return apply(context, ref, then_drop=True)


def drop(context: GitContext, ref: str | None) -> GitResult:
    commit, _ = _find(context, ref)
    if not _drop(context, commit):
        raise Refusal(f"{commit[:12]} is not among the stashes. dev_status lists them.")
    return {"stash": commit[:12]}
