"""Opening and merging pull requests through `gh`."""

from __future__ import annotations

import shutil

from tierkeep.git import push, remotes
from tierkeep.git.context import GitContext, GitResult
from tierkeep.workspace import processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import error_output, one_line


def _find_gh() -> str:
    if found := shutil.which("gh"):
        return found
    raise Refusal(
        "Nothing was done: GitHub's `gh` is not installed. Push the branch, and leave the pull "
        "request to the person."
    )


def _gh(context: GitContext, *arguments: str, stdin: str = "") -> str:
    """Run `gh pr`. Callers pass text after `=` or on stdin, so it is never read as an option."""
    outcome = processes.run(
        [_find_gh(), "pr", *arguments],
        name="gh",
        cwd=context.repo.root,
        stdin=stdin.encode(),
        no_prompts=True,
        timeout=processes.UNATTENDED_SECONDS,
    )
    if outcome.returncode:
        raise Refusal(f"gh pr {arguments[0]} failed:\n{error_output(outcome)}")
    return outcome.stdout.decode(errors="replace").strip()


def _owner_prefix(context: GitContext, remote: str) -> str:
    """Return `OWNER:` if there are several remotes, since the branch may then be in a fork."""
    address = context.config(f"remote.{remote}.url").replace(":", "/").rstrip("/").split("/")
    return f"{address[-2]}:" if len(address) > 2 and len(remotes.list_all(context)) > 1 else ""


def create(
    context: GitContext,
    title: str,
    body: str | None,
    base: str | None,
    remote: str | None,
    draft: bool | None,
) -> GitResult:
    """Push the branch and open a pull request. Without the push, gh would prompt for a remote."""
    _find_gh()
    options = [f"--title={title}", "--body-file=-"]
    if draft:
        options.append("--draft")
    if base:
        options.append(f"--base={context.check_ref_name(base)}")
    pushed = push.push(context, remote, None, force=False)
    options.append(f"--head={_owner_prefix(context, str(pushed['remote']))}{pushed['pushed']}")
    try:
        url = _gh(context, "create", *options, stdin=body or "")
    except Refusal as refusal:
        raise Refusal(f"The branch was pushed, but {refusal}") from None
    pushed.pop("remote_said", None)
    return {**pushed, "url": one_line(url, 500)}


def merge(context: GitContext, number: int | None, method: str | None) -> GitResult:
    """Merge a pull request, by default this branch's. GitHub's branch protection still applies."""
    if not context.policy.merge_pull_requests:
        raise Refusal(
            "The policy leaves merging pull requests to people. Tell the person that it is ready. "
            "They can allow it with `merge_pull_requests: true` under `git` in the policy."
        )
    which = [] if number is None else [str(int(number))]
    _gh(context, "merge", *which, f"--{method or 'merge'}")
    # Where the branch has a merge queue, gh succeeds before anything is merged.
    state = _gh(context, "view", *which, "--json=state", "--jq=.state")
    return {"state": one_line(state.lower())}
