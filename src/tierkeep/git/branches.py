"""Starting, switching and deleting branches."""

from __future__ import annotations

from tierkeep.git import remotes, step_paths
from tierkeep.git.context import GitContext, GitResult
from tierkeep.git.step_paths import Reach
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.text.sanitizer import error_output, one_line


def tip(context: GitContext, name: str) -> str | None:
    return context.find_commit(f"refs/heads/{context.check_ref_name(name)}")


def remote_ref(context: GitContext, name: str) -> str | None:
    """Return the remote-tracking branch of this name, if any, preferring origin's."""
    for remote in sorted(remotes.list_all(context), key=lambda remote: remote != "origin"):
        if context.find_commit(ref := f"refs/remotes/{remote}/{name}"):
            return ref
    return None


def note_failed_hook(context: GitContext, outcome: Completed) -> None:
    """Git reports a post-checkout hook's failure as its own, although the checkout is complete."""
    if outcome.returncode:
        error = one_line(error_output(outcome), 1000)
        context.notes.append(f"The post-checkout hook failed: {error}")


def _switch(context: GitContext, name: str, commit: str | None, *arguments: str) -> None:
    """With no `commit`, the files stay as they are."""
    ref = f"refs/heads/{name}"
    reach = step_paths.for_switch(context, commit, ref) if commit else Reach(refs=["HEAD", ref])
    with context.net.changing(reach, carry_memory=commit is not None):
        # With this option git refuses to overwrite an ignored file, so none needs recovering.
        outcome = context.try_run("switch", "--quiet", "--no-overwrite-ignore", *arguments)
        if outcome.returncode and context.branch() != name:
            raise context.failure("git switch failed", outcome)
    note_failed_hook(context, outcome)


def start(context: GitContext, name: str, ref: str | None) -> GitResult:
    """Create and switch to a branch. It gets no upstream, which could redirect its pushes."""
    context.check_idle()
    if tip(context, name):
        raise Refusal(
            f"There is a branch {one_line(name)} already. Give another name, or call "
            + context.format_action("dev_branch", "switch", name=name)
        )
    if ref is None:
        _switch(context, name, None, "--no-track", "--create", name)
    else:
        commit = remotes.fetch_commit(context, ref)
        _switch(context, name, commit, "--no-track", "--create", name, commit)
    return context.position()


def switch(context: GitContext, name: str) -> GitResult:
    context.check_idle()
    arguments, commit = ["--no-guess", name], tip(context, name)
    if commit is None:
        for remote in remotes.list_all(context):
            remotes.try_fetch(context, remote)
        if (upstream := remote_ref(context, name)) is None:
            call = context.format_action("dev_branch", "start", name=name)
            raise Refusal(
                f"There is no branch {one_line(name)}. To start it, call {call}, with `from` for a "
                "tag or commit."
            )
        arguments = ["--track", "--create", name, upstream]
        commit = context.require_commit(upstream)
    _switch(context, name, commit, *arguments)
    return context.position()


def delete(context: GitContext, name: str) -> GitResult:
    if tip(context, name) is None:
        raise Refusal(f"There is no local branch {one_line(name)}.")
    if context.policy.protects_branch(name):
        raise Refusal(f"{one_line(name)} is a protected branch, so only a person deletes it.")
    if name == context.branch():
        raise Refusal(f"You are on {one_line(name)}. Switch to another branch first.")
    with context.net.changing(Reach(refs=[f"refs/heads/{name}"])):
        context.net.record_reflog(name)
        context.run("branch", "--delete", "--force", "--", name)
    return {"deleted": one_line(name)}
