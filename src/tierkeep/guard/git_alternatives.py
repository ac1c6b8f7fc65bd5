"""What to do in place of a raw git command."""

from __future__ import annotations

_PATHS = '"paths": ["src/app.py"]'
_NAME = '"name": "..."'
# Subcommands; words of which the command must have one, if any are listed; then the tool and its
# arguments, or no tool and advice. The first row that fits counts.
_ROWS = (
    ("commit", "--amend", "dev_commit", '"message": "...", "paths": [], "amend": true'),
    ("commit, add", "", "dev_commit", f'"message": "...", {_PATHS}'),
    ("stage", "", "dev_files", f'"action": "stage", {_PATHS}'),
    ("restore", "--staged -S", "dev_files", f'"action": "unstage", {_PATHS}'),
    ("restore, clean", "", "dev_files", f'"action": "restore", {_PATHS}'),
    ("checkout", "--ours --theirs", "dev_files", f'"action": "resolve", {_PATHS}, "keep": "ours"'),
    ("checkout", "-- .", "dev_files", f'"action": "restore", {_PATHS}'),
    ("reset", "--hard", "dev_files", '"action": "restore", "paths": ["."], "from": "HEAD"'),
    ("reset", "--soft HEAD~ HEAD~1 HEAD^", "dev_sync", '"action": "uncommit"'),
    ("reset", "", "dev_files", f'"action": "unstage", {_PATHS}'),
    ("switch, checkout", "-c -C -b -B --create", "dev_branch", f'"action": "start", {_NAME}'),
    ("switch, checkout, gh pr checkout", "", "dev_branch", f'"action": "switch", {_NAME}'),
    ("branch", "-d -D --delete", "dev_branch", f'"action": "delete", {_NAME}'),
    ("branch", "-m -M --move", "", "With dev_branch, start the new branch and delete the old one."),
    ("branch", "-f --force -u --unset-upstream", "", ""),
    ("branch", "", "dev_branch", f'"action": "start", {_NAME}'),
    ("worktree", "add", "dev_branch", f'"action": "worktree", {_NAME}'),
    ("worktree", "remove", "dev_branch", f'"action": "remove-worktree", {_NAME}'),
    ("merge, rebase, revert, cherry-pick", "--continue", "dev_sync", '"action": "continue"'),
    ("merge, rebase, revert, cherry-pick", "--abort", "dev_sync", '"action": "abort"'),
    ("merge, rebase, revert, cherry-pick", "", "dev_sync", '"action": "SUBCOMMAND", "ref": "..."'),
    ("pull, fetch, gh repo sync", "", "dev_sync", '"action": "pull"'),
    ("gh pr update-branch", "", "dev_sync", '"action": "merge", "ref": "origin/main"'),
    ("stash", "pop apply", "dev_stash", '"action": "pop"'),
    ("stash", "drop clear", "dev_stash", '"action": "drop"'),
    ("stash", "", "dev_stash", '"action": "save"'),
    ("push, tag", "-d --delete --mirror", "", ""),
    ("push", "-f --force --force-with-lease", "dev_publish", '"action": "push", "force": true'),
    ("push", "", "dev_publish", '"action": "push"'),
    ("tag", "", "dev_publish", f'"action": "tag", {_NAME}'),
    ("gh pr merge", "", "dev_publish", '"action": "merge-pull-request"'),
    ("mv", "", "", "Move the file with plain mv, then commit both paths with dev_commit."),
    (
        "rm",
        "--cached",
        "",
        "Move the file away, commit its path with dev_commit, and move it back.",
    ),
    ("rm", "", "", "Remove the file with plain rm, then commit its path with dev_commit."),
    ("apply", "", "", "Apply it with `patch -p1`, or edit the files."),
    ("clone, init", "", "", "Do it in a folder outside this repository."),
)
NONE = "No dev_* tool does this. A person can list it under git.allow in the policy."


def instead_of(subcommand: str, words: list[str | None]) -> tuple[str, str]:
    """A tool and its arguments as JSON, or no tool and a sentence."""
    for subcommands, signs, tool, text in _ROWS:
        if subcommand in subcommands.split(", ") and (not signs or set(signs.split()) & set(words)):
            text = text.replace("SUBCOMMAND", subcommand)
            return tool, f"{{{text}}}" if tool else text or NONE
    return "", NONE
