"""Linked worktrees: listing, adding and removing them."""

from __future__ import annotations

import os

from tierkeep.git import branches, memory_stash, remotes
from tierkeep.git.client import GitClient
from tierkeep.git.context import GitContext, GitResult
from tierkeep.git.step_paths import Reach
from tierkeep.memory import per_clone, refresh
from tierkeep.memory.store import AgentMemory
from tierkeep.shell.model import Write
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import common_dir_of, git_dir_of, relative_to, work_trees
from tierkeep.workspace.text.sanitizer import error_output, list_names, one_line


def list_all(context: GitClient) -> dict[str, str | None]:
    """Each worktree's root and branch. The main one is first."""
    found: dict[str, str | None] = {}
    for block in context.output("worktree", "list", "--porcelain").split("\n\n"):
        fields = {row.partition(" ")[0]: row.partition(" ")[2] for row in block.split("\n")}
        branch = fields.get("branch", "").removeprefix("refs/heads/")
        found[os.path.realpath(fields["worktree"])] = branch or None
    return found


def _absolute_path(context: GitContext, given: str) -> str:
    if any(char < " " or "\ud800" <= char <= "\udfff" for char in given):
        raise Refusal("A worktree's path cannot have a line break or the like in it.")
    return os.path.realpath(os.path.join(context.home.root, given))


def _root_of(context: GitContext, given: str) -> str:
    known, path = list_all(context), _absolute_path(context, given)
    for root, branch in sorted(known.items(), key=lambda pair: pair[0] != path):
        if root == path or branch == given:
            return root
    raise Refusal(
        f"'{one_line(given)}' is no worktree of this repository. There are: {list_names(known)}."
    )


def find(context: GitContext, given: str) -> GitContext:
    """A worktree of this repository, by its path or its branch."""
    root = _root_of(context, given)
    git_dir = git_dir_of(root)
    if git_dir is None or common_dir_of(git_dir) != common_dir_of(context.git_dir):
        raise Refusal(
            f"The worktree {one_line(root)} is gone. Remove it with git's `worktree remove`."
        )
    return context.for_worktree(root)


def check_destination(context: GitContext, path: str) -> None:
    """Refuse a path that is in use, or where the worktree or its files would be protected."""
    anchors = [f"{rule.anchor}/".lower() for rule in context.policy.paths if rule.anchor]
    names = [f"{name}/" for name in context.protection.resolver.names(path, follow=True)]
    if (
        any(context.protection.check_write(Write(action, path)) for action in ("write", "remove"))
        or any(context.policy.rule_for(name) for name in names)
        or any(name.lower().startswith(f"{context.policy.memory_root}/".lower()) for name in names)
        or any(anchor.startswith(name.lower()) for anchor in anchors for name in names)
        or ".git" in path.lower().split(os.sep)
    ):
        raise Refusal(f"{one_line(path)} is a protected place. Give another `path`, or none.")
    if os.path.lexists(path) and (not os.path.isdir(path) or os.listdir(path)):
        raise Refusal(f"{one_line(path)} is there already. Give another `path`.")


def exclude(context: GitContext, path: str) -> None:
    """Make git ignore a worktree inside another, or it would be committed as a submodule."""
    name = context.repo.relative(path)
    if name and not context.ignored([name]):
        file = os.path.join(common_dir_of(context.git_dir), "info", "exclude")
        pattern = "".join(f"\\{char}" if char in "\\*?[" else char for char in name)
        files.write(file, (files.read(file) or b"") + os.fsencode(f"\n/{pattern}/\n"))


def add(context: GitContext, name: str, ref: str | None, given: str | None) -> GitResult:
    exists = branches.tip(context, name)
    if exists and ref:
        raise Refusal(f"There is a branch {one_line(name)} already. Leave `from` out to use it.")
    sibling = f"{context.home.root}-{name.replace('/', '-')}"
    path = _absolute_path(context, given or sibling)
    check_destination(context, path)
    if exists:
        arguments = ["--", path, name]
    elif ref is None and (upstream := branches.remote_ref(context, name)):
        arguments = ["--track", "-b", name, "--", path, upstream]
    else:
        commit = remotes.fetch_commit(context, ref or "HEAD")
        arguments = ["--no-track", "-b", name, "--", path, commit]
    with context.net.changing(Reach(refs=[f"refs/heads/{name}"])):
        outcome = context.try_run("worktree", "add", "--quiet", *arguments)
        if outcome.returncode and git_dir_of(path) is None:
            raise Refusal(f"git worktree failed:\n{error_output(outcome)}")
        exclude(context, path)
    branches.note_failed_hook(context, outcome)
    advice = "Edit the files under this path, and give it as `worktree` to the dev tools."
    return {"worktree": path, "branch": one_line(name), "next": advice}


def _remove_with_files(removed: GitContext, home: GitContext, force: bool) -> None:
    removed.check_idle()
    removed.net.record(Reach(worktree=removed.git_dir))
    removed.net.checkpoint()
    with memory_stash.moving_memory(removed, home):
        outcome = home.try_run("worktree", "remove", *["--force"] * force, "--", removed.repo.root)
        if outcome.returncode and os.path.isdir(removed.git_dir):
            raise removed.failure("git worktree failed", outcome)
    if outcome.returncode:  # git goes on to forget a worktree even if it cannot delete every file
        removed.notes.append(f"Some files are left there. {one_line(error_output(outcome), 1000)}")


def remove(context: GitContext, given: str, *, force: bool = False) -> GitResult:
    """Remove a worktree but not its branch. Its uncommitted memory moves to the session's own."""
    home, root = context.for_home(), _root_of(context, given)
    known = list(list_all(home))
    if root == known[0] or relative_to(home.repo.root, root) is not None:
        raise Refusal(f"{one_line(root)} is the main worktree or this session's, so it stays.")
    if inner := [other for other in known if relative_to(other, root)]:
        raise Refusal(f"Nothing was removed: the worktree {list_names(inner)} is inside it.")
    if not os.path.exists(root):
        for git_dir, other_root in work_trees(home.repo).items():
            if other_root == root:
                context.net.record(Reach(worktree=git_dir))
        home.run("worktree", "remove", "--", root)
        return {"removed": root}
    removed = find(home, root)
    removed.notes = home.notes = context.notes
    memory_stash.recover_interrupted(removed)
    for agent in removed.policy.per_clone:  # Git may have left the backup as the only copy.
        per_clone.sync_backups(AgentMemory(removed.repo, removed.policy, agent), removed.now)
    refresh.refresh_all(removed.repo, removed.policy, removed.now)  # This merges any hand edits.
    with removed.net.step("remove-worktree", is_undoable=False):
        _remove_with_files(removed, home, force)
    context.net.kept += removed.net.kept
    return {"removed": root}
