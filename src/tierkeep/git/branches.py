"""Starting, switching and deleting branches."""

from __future__ import annotations

from tierkeep.git import remotes, step_reach
from tierkeep.git.context import GitContext, Result
from tierkeep.git.step_reach import Reach
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.text.sanitizer import error_output, one_line


def tip(tree: GitContext, name: str) -> str | None:
    return tree.find(f"refs/heads/{tree.check_name(name)}")


def on_a_remote(tree: GitContext, name: str) -> str | None:
    """The remote branch of this name, if there is one."""
    for remote in sorted(remotes.every(tree), key=lambda remote: remote != "origin"):
        if tree.find(ref := f"refs/remotes/{remote}/{name}"):
            return ref
    return None


def note_failed_hook(tree: GitContext, outcome: Completed) -> None:
    """Git reports a post-checkout hook's failure as its own, although the checkout is complete."""
    if outcome.returncode:
        tree.notes.append(f"The post-checkout hook failed: {one_line(error_output(outcome), 1000)}")


def _switch(tree: GitContext, name: str, commit: str | None, *arguments: str) -> None:
    """With no `commit`, the files stay as they are."""
    ref = f"refs/heads/{name}"
    scope = step_reach.for_switch(tree, commit, ref) if commit else Reach(refs=["HEAD", ref])
    with tree.net.changing(scope, carry_memory=commit is not None):
        # Git can refuse this step rather than overwrite an ignored file, which spares a recovery.
        outcome = tree.attempt("switch", "--quiet", "--no-overwrite-ignore", *arguments)
        if outcome.returncode and tree.branch() != name:
            raise Refusal(
                f"git switch failed:\n{error_output(outcome)}{tree.advice_on_changes(outcome)}"
            )
    note_failed_hook(tree, outcome)


def start(tree: GitContext, name: str, ref: str | None) -> Result:
    """The branch gets no upstream, so that no setting can aim its push at the one it came from."""
    tree.check_at_rest()
    if tip(tree, name):
        raise Refusal(
            f"There is a branch {one_line(name)} already. Give another name, or call "
            + tree.format_action("dev_branch", "switch", name=name)
        )
    if ref is None:
        _switch(tree, name, None, "--no-track", "--create", name)
    else:
        commit = remotes.newest(tree, ref)
        _switch(tree, name, commit, "--no-track", "--create", name, commit)
    return tree.position()


def switch(tree: GitContext, name: str) -> Result:
    tree.check_at_rest()
    arguments, commit = ["--no-guess", name], tip(tree, name)
    if commit is None:
        for remote in remotes.every(tree):
            remotes.try_fetch(tree, remote)
        if (upstream := on_a_remote(tree, name)) is None:
            raise Refusal(
                f"There is no branch {one_line(name)}. To start it, call "
                f"{tree.format_action('dev_branch', 'start', name=name)}, with `from` for a tag or "
                "commit."
            )
        arguments, commit = ["--track", "--create", name, upstream], tree.commit_of(upstream)
    _switch(tree, name, commit, *arguments)
    return tree.position()


def delete(tree: GitContext, name: str) -> Result:
    if tip(tree, name) is None:
        raise Refusal(f"There is no local branch {one_line(name)}.")
    if tree.protects_branch(name):
        raise Refusal(f"{one_line(name)} is a protected branch, so only a person deletes it.")
    if name == tree.branch():
        raise Refusal(f"You are on {one_line(name)}. Switch to another branch first.")
    with tree.net.changing(Reach(refs=[f"refs/heads/{name}"])):
        tree.net.record_reflog(name)
        tree.run("branch", "--delete", "--force", "--", name)
    return {"deleted": one_line(name)}
