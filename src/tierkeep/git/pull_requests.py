"""Opening and merging pull requests through `gh`."""

from __future__ import annotations

import shutil

from tierkeep.git import push, remotes
from tierkeep.git.context import GitContext, Result
from tierkeep.workspace import processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import error_output, one_line


def _program() -> str:
    if found := shutil.which("gh"):
        return found
    raise Refusal(
        "Nothing was done: GitHub's `gh` is not installed. Push the branch, and leave the pull "
        "request to the person."
    )


def _gh(tree: GitContext, *arguments: str, stdin: str = "") -> processes.Completed:
    """Text is joined to its option by `=`, or goes to standard input, so it is never an option."""
    outcome = processes.run(
        [_program(), "pr", *arguments],
        name="gh",
        cwd=tree.repo.root,
        stdin=stdin.encode(),
        no_prompts=True,
        timeout=processes.UNATTENDED_SECONDS,
    )
    if outcome.returncode:
        raise Refusal(f"gh pr {arguments[0]} failed:\n{error_output(outcome)}")
    return outcome


def _owner(tree: GitContext, remote: str) -> str:
    """`OWNER:` where there are several remotes, since the branch may then be in a fork."""
    address = tree.config(f"remote.{remote}.url").replace(":", "/").rstrip("/").split("/")
    return f"{address[-2]}:" if len(address) > 2 and len(remotes.every(tree)) > 1 else ""


def create(
    tree: GitContext,
    title: str,
    body: str | None,
    base: str | None,
    remote: str | None,
    draft: bool | None,
) -> Result:
    """Push the branch first, since gh would stop to ask where to."""
    _program()
    options = [f"--title={title}", "--body-file=-", *["--draft"] * bool(draft)]
    if base:
        options.append(f"--base={tree.check_name(base)}")
    pushed = push.push(tree, remote, None, force=False)
    options.append(f"--head={_owner(tree, str(pushed['remote']))}{pushed['pushed']}")
    try:
        outcome = _gh(tree, "create", *options, stdin=body or "")
    except Refusal as refusal:
        raise Refusal(f"The branch was pushed, but {refusal}") from None
    pushed.pop("remote_said", None)
    return {**pushed, "url": one_line(outcome.stdout.decode(errors="replace").strip(), 500)}


def merge(tree: GitContext, number: int | None, method: str | None) -> Result:
    """Without a number, that of this branch. GitHub's own rules for the branch still hold."""
    if not tree.policy.merge_pull_requests:
        raise Refusal(
            "The policy leaves merging pull requests to people. Tell the person that it is ready. "
            "They can allow it with `merge_pull_requests: true` under `git` in the policy."
        )
    which = [] if number is None else [str(int(number))]
    _gh(tree, "merge", *which, f"--{method or 'merge'}")
    # Where the branch has a merge queue, gh succeeds before anything is merged.
    state = _gh(tree, "view", *which, "--json=state", "--jq=.state").stdout.decode(errors="replace")
    return {"state": one_line(state.strip().lower())}
