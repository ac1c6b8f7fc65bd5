"""The checks on the commits that a push would send, whichever tool pushes them."""

from __future__ import annotations

from tierkeep.git import commit_checks, snapshots
from tierkeep.git.client import GitClient
from tierkeep.git.context import GitContext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line


def _on_remote(git: GitClient, remote: str) -> list[str]:
    """Commits that the remote has. What was last fetched counts only for a branch that it has."""
    rows = [row.split("\t") for row in git.query("ls-remote", "--heads", "--", remote).splitlines()]
    fetched = [ref.replace("refs/heads/", f"refs/remotes/{remote}/", 1) for _, ref in rows]
    return [*git.object_ids([*[commit for commit, _ in rows], *fetched]).values()]


def check(context: GitContext, remote: str, commit: str) -> None:
    """Scan every commit that the remote lacks, since a secret in any of them would be published."""
    lines = [commit, *[f"^{known}" for known in _on_remote(context, remote)]]
    sent = context.output("rev-list", "--stdin", stdin="\n".join(lines).encode()).split()
    if snapshots.any_among(context, sent):
        raise Refusal("Nothing was pushed: that has a stash, or a snapshot of discarded files.")
    if problem := commit_checks.find_secret(context, sent):
        raise Refusal(
            f"Nothing was pushed: {problem} A later commit does not take it out of the history, so "
            "rewrite that one, or ask the person to push."
        )


def has_seen(git: GitClient, source: str, old: str) -> bool:
    """Whether the local branch that `source` names once had the commit `old`."""
    ref = git.query("rev-parse", "--symbolic-full-name", source) or "HEAD"
    earlier = [commit for commit, _ in git.reflog(ref)]
    stdin = "".join([f"{old}\n", *[f"^{commit}\n" for commit in [ref, *earlier]]]).encode()
    outcome = git.try_run("rev-list", "-1", "--stdin", stdin=stdin)
    return not (outcome.returncode or outcome.stdout.strip())


def require_seen(context: GitContext, source: str, target: str, old: str) -> None:
    """A forced push overwrites only what the local branch once had, whatever was fetched."""
    if not has_seen(context, source, old):
        pull = context.format_call("dev_git", args=["pull", "--rebase", *target.split("/", 1)])
        raise Refusal(
            f"Nothing was pushed: {one_line(target)} has commits that this branch never had. "
            f"Bring them in with {pull}"
        )
