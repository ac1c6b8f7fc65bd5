"""Making, amending and undoing a commit, while leaving the rest of the index as it was."""

from __future__ import annotations

from collections.abc import Sequence

from tierkeep.git import authorship, commit_checks, script_triggers
from tierkeep.git.client import Env, under
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.git.step_paths import Reach
from tierkeep.memory import file_names
from tierkeep.memory.notes import outbox
from tierkeep.workspace import open_calls
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line

TRAILER = "Tierkeep-Agent"


def commit_as_agent(context: GitContext, message: bytes, *options: str, env: Env = None) -> None:
    """Commit an index in the agent's name, through the repository's git hooks."""
    trailer = ("--if-exists", "replace", "--trailer", f"{TRAILER}: {context.agent}")
    message = message.strip() + b"\n"
    text = context.run("interpret-trailers", "--no-divider", *trailer, stdin=message)
    try:
        with open_calls.commit_lock(context.repo, wait=10):
            context.run("commit", "--cleanup=whitespace", "--file=-", *options, stdin=text, env=env)
    except Refusal as refusal:
        raise Refusal(f"Nothing was committed. {refusal}") from None


def _own_last_commit(context: GitContext) -> str:
    head = context.require_commit("HEAD")
    holders = context.output("for-each-ref", f"--contains={head}", "--format=%(refname)").split()
    released = [
        ref.split("/", 2)[2]
        for ref in holders
        if ref.startswith("refs/tags/")
        or (
            ref.startswith("refs/remotes/")
            and context.policy.protects_branch(ref.split("/", 3)[-1])
        )
    ]
    if not authorship.commits(context, ["-1", head])[0].is_own:
        reason = "is somebody else's"
    elif context.find_commit(f"{head}^2"):
        reason = "is a merge"
    elif released:
        reason = f"is already in {one_line(released[0])}"
    else:
        return head
    raise Refusal(
        f"Nothing was done: the last commit {reason}. Make a new commit, or undo it with "
        f"{context.format_action('dev_sync', 'revert', ref=head[:12])}"
    )


def _without_held(context: GitContext, names: list[str]) -> list[str]:
    """Leave out changes that await a person. Other clones would apply them without asking."""
    accepted, policy = AcceptedFiles(context.repo), context.policy
    held = [n for n in names if policy.needs_acceptance(n, context.fold) and accepted.is_held(n)]
    if held:
        context.notes.append(f"Left out until a person accepts the change: {list_names(held)}.")
    return [name for name in names if name not in held]


def commit(
    context: GitContext, message: str, paths: Sequence[str], *, memory: bool, amend: bool = False
) -> GitResult:
    """Commit the changes under `paths`, and with `memory` the agent's memory and notes too."""
    context.check_idle()
    context.check_may_commit()
    head = _own_last_commit(context) if amend else context.head()
    with outbox.written_for_commit(context.memory(), context.now, enabled=memory) as notes:
        changed = [change.name for change in context.status()]
        chosen = context.select(paths, changed)
        if memory:
            chosen += _memory_files(context, changed)
        result = _commit(context, message, _without_held(context, chosen), head, amend)
    return {**result, "team_notes": [note.as_json() for note in notes]} if notes else result


def _memory_files(context: GitContext, changed: list[str]) -> list[str]:
    """The agent's own files, the Project Facts, and every agent's team notes."""
    root = context.memory_root
    shared = [
        n for n in changed if n == f"{root}/{file_names.PROJECT}" or context.policy.is_note(n)
    ]
    own = context.repo.relative(context.repo.path(f"{context.policy.memory_root}/{context.agent}"))
    return list(dict.fromkeys([*(under(own, changed) if own else ()), *shared]))


def _commit(
    context: GitContext, message: str, chosen: list[str], head: str | None, amend: bool
) -> GitResult:
    context.net.record(Reach(stage=chosen, refs=["HEAD"]))
    if chosen or amend:
        commit_checks.run_commands(context)  # before staging, so a formatter's fixes are committed
    with context.temp_index(head) as env:
        context.stage(chosen, env)
        context.untrack(set(context.tracked_per_clone(env)).intersection(chosen), env)
        if not (amend or context.diff_names("--cached", env=env)):
            reason = "Nothing was committed: these paths have no changes."
            raise Refusal(" ".join([reason, *context.notes]))
        commit_checks.refuse_secrets(context, env)
        # An amended commit is judged as a whole, or it could grow by one small step after another.
        parent = context.find_commit("HEAD^") if amend else head
        after_commit = commit_checks.run_gates(context, env, parent)
        script_triggers.before_commit(context, message, env)
        if context.head() != head:
            raise Refusal("Nothing was committed: HEAD moved meanwhile. Call again.")
        commit_as_agent(context, message.encode(), *(["--amend"] if amend else []), env=env)
    context.net.checkpoint()
    # A git hook may have added files, so ask the commit.
    names = context.changed_in("HEAD")
    context.unstage(context.diff_names(head, "HEAD") if head else names)
    script_triggers.after_commit(context)
    return {**context.position(), **capped_list("files", names), **after_commit()}


def uncommit(context: GitContext) -> GitResult:
    """Undo the agent's last commit. Its changes stay on disk."""
    context.check_idle()
    head = _own_last_commit(context)
    names, parent = context.changed_in(head), context.find_commit(f"{head}^")
    if parent is None:
        raise Refusal("The first commit cannot be taken back. Call dev_commit with `amend`.")
    with context.net.changing(Reach(stage=names, refs=["HEAD"])):
        context.unstage(names, parent)
        context.run("update-ref", "-m", "uncommit", "HEAD", parent, head)
    return {**context.position(), "taken_back": head, **capped_list("files", names)}
