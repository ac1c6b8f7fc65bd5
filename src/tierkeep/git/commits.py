"""Making, amending and taking back a commit, with the rest of the index left as it was."""

from __future__ import annotations

from collections.abc import Sequence

from tierkeep.features.gates import commit_gate
from tierkeep.git import commit_checks, script_triggers
from tierkeep.git.client import Env, under
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.git.step_reach import Reach
from tierkeep.workspace import open_calls, processes
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import error_output, list_names, one_line

TRAILER = "Tierkeep-Agent"
CHECK_SECONDS = 600


def run_checks(tree: GitContext) -> None:
    """Never under the write lock: a check runs the project's code, which the guard must watch."""
    for command in tree.policy.commit_checks:
        name = f"check `{one_line(command)}`"
        outcome = processes.run(
            command,
            name=f"Nothing was committed: the {name}",
            cwd=tree.repo.root,
            no_prompts=True,
            timeout=CHECK_SECONDS,
        )
        if outcome.returncode:
            raise Refusal(
                f"Nothing was committed: the policy's {name} failed:\n{error_output(outcome)}"
            )


def record(tree: GitContext, message: bytes, *options: str, env: Env = None) -> None:
    """Commit an index in the agent's name, through the repository's git hooks."""
    trailer = ("--if-exists", "replace", "--trailer", f"{TRAILER}: {tree.agent}")
    text = tree.run("interpret-trailers", "--no-divider", *trailer, stdin=message.strip() + b"\n")
    try:
        with open_calls.commit_lock(tree.repo, wait=10):
            tree.run("commit", "--cleanup=whitespace", "--file=-", *options, stdin=text, env=env)
    except Refusal as refusal:
        raise Refusal(f"Nothing was committed. {refusal}") from None


def _own_last_commit(tree: GitContext) -> str:
    head = tree.commit_of("HEAD")
    by = tree.line("log", "-1", f"--format=%(trailers:key={TRAILER},valueonly)", head, "--")
    shared = ("--count=1", "--format=%(refname:short)", "refs/remotes", "refs/tags")
    if by != tree.agent:
        reason = f"was not made by {tree.agent}"
    elif tree.find(f"{head}^2"):
        reason = "is a merge"
    elif holder := tree.line("for-each-ref", f"--contains={head}", *shared):
        reason = f"is already in {one_line(holder)}"
    else:
        return head
    raise Refusal(
        f"Nothing was done: the last commit {reason}. Make a new commit, or undo it with "
        f"{tree.format_action('dev_sync', 'revert', ref=head[:12])}"
    )


def _without_held(tree: GitContext, names: list[str]) -> list[str]:
    """A hold is local, so a commit would bring the change into force for everybody else."""
    accepted = AcceptedFiles(tree.repo)
    held = [n for n in names if tree.policy.needs_acceptance(n, tree.fold) and accepted.is_held(n)]
    if held:
        tree.notes.append(f"Left out until a person accepts the change: {list_names(held)}.")
    return [name for name in names if name not in held]


def commit(
    tree: GitContext, message: str, paths: Sequence[str], *, memory: bool, amend: bool = False
) -> Result:
    """With `memory`, the changes to the agent's own memory go along."""
    tree.check_at_rest()
    tree.check_may_commit()
    head = _own_last_commit(tree) if amend else tree.head()
    changed = [change.name for change in tree.changes()]
    chosen = tree.choose(paths, changed)
    own = tree.repo.relative(tree.repo.path(f"{tree.policy.memory_root}/{tree.agent}"))
    if memory and own:
        chosen += under(own, changed)
    chosen = _without_held(tree, chosen)
    tree.net.record(Reach(stage=chosen, refs=["HEAD"]))
    if chosen or amend:
        run_checks(tree)  # before staging, so that what a formatter mends is committed
    with tree.index_of(head) as env:
        tree.stage(chosen, env)
        tree.untrack(set(tree.tracked_per_clone(env)).intersection(chosen), env)
        if not (amend or tree.differing("--cached", env=env)):
            reason = "Nothing was committed: these paths have no changes."
            raise Refusal(" ".join([reason, *tree.notes]))
        commit_checks.refuse_any(tree, env)
        passed = commit_gate.before_commit(tree, env, amend=amend)
        script_triggers.before_commit(tree, message, env)
        if tree.head() != head:
            raise Refusal("Nothing was committed: HEAD moved meanwhile. Call again.")
        record(tree, message.encode(), *(["--amend"] if amend else []), env=env)
    tree.net.claim()
    # A git hook may have added files, so ask the commit.
    names = tree.files_of("HEAD")
    tree.unstage(tree.differing(head, "HEAD") if head else names)
    script_triggers.after_commit(tree)
    return {**tree.position(), **listed("files", names), **passed()}


def uncommit(tree: GitContext) -> Result:
    """Take back the agent's last commit. Its changes stay on disk."""
    tree.check_at_rest()
    head = _own_last_commit(tree)
    names, parent = tree.files_of(head), tree.find(f"{head}^")
    if parent is None:
        raise Refusal("The first commit cannot be taken back. Call dev_commit with `amend`.")
    with tree.net.changing(Reach(stage=names, refs=["HEAD"])):
        tree.unstage(names, parent)
        tree.run("update-ref", "-m", "uncommit", "HEAD", parent, head)
    return {**tree.position(), "taken_back": head, **listed("files", names)}
