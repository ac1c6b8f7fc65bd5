"""Linked worktrees: listing, adding and removing them."""

from __future__ import annotations

import os

from tierkeep.git import branches, memory_stash, remotes
from tierkeep.git.context import GitContext, Result
from tierkeep.git.step_reach import Reach
from tierkeep.memory import per_clone
from tierkeep.memory.store import AgentMemory
from tierkeep.shell.model import Write
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import common_dir_of, git_dir_of, relative_to, work_trees
from tierkeep.workspace.text.sanitizer import error_output, list_names, one_line


def every(tree: GitContext) -> dict[str, str | None]:
    """Each worktree's root and branch. The main one is first."""
    found: dict[str, str | None] = {}
    for block in tree.line("worktree", "list", "--porcelain").split("\n\n"):
        facts = {row.partition(" ")[0]: row.partition(" ")[2] for row in block.split("\n")}
        branch = facts.get("branch", "").removeprefix("refs/heads/")
        found[os.path.realpath(facts["worktree"])] = branch or None
    return found


def _place(tree: GitContext, given: str) -> str:
    if any(char < " " or "\ud800" <= char <= "\udfff" for char in given):
        raise Refusal("A worktree's path cannot have a line break or the like in it.")
    return os.path.realpath(os.path.join(tree.home.root, given))


def _root_of(tree: GitContext, given: str) -> str:
    known, path = every(tree), _place(tree, given)
    for root, branch in sorted(known.items(), key=lambda pair: pair[0] != path):
        if root == path or branch == given:
            return root
    raise Refusal(
        f"'{one_line(given)}' is no worktree of this repository. There are: {list_names(known)}."
    )


def find(tree: GitContext, given: str) -> GitContext:
    """A worktree of this repository, by its path or its branch."""
    root = _root_of(tree, given)
    git_dir = git_dir_of(root)
    if git_dir is None or common_dir_of(git_dir) != common_dir_of(tree.git_dir):
        raise Refusal(f"The worktree {one_line(root)} is gone. Remove it with dev_branch.")
    return tree.at(root)


def _check_place(tree: GitContext, path: str) -> None:
    """Neither it nor any file that is checked out in it may be in a protected place."""
    places = [f"{rule.anchor}/".lower() for rule in tree.policy.paths if rule.anchor]
    names = [f"{name}/" for name in tree.protection.resolver.names(path, follow=True)]
    if (
        any(tree.protection.check_write(Write(action, path)) for action in ("write", "remove"))
        or any(tree.policy.rule_for(name) for name in names)
        or any(name.lower().startswith(f"{tree.policy.memory_root}/".lower()) for name in names)
        or any(place.startswith(name.lower()) for place in places for name in names)
        or ".git" in path.lower().split(os.sep)
    ):
        raise Refusal(f"{one_line(path)} is a protected place. Give another `path`, or none.")
    if os.path.lexists(path) and (not os.path.isdir(path) or os.listdir(path)):
        raise Refusal(f"{one_line(path)} is there already. Give another `path`.")


def _exclude(tree: GitContext, path: str) -> None:
    """A worktree inside another would otherwise be committed as a submodule."""
    name = tree.repo.relative(path)
    if name and not tree.ignored([name]):
        exclude = os.path.join(common_dir_of(tree.git_dir), "info", "exclude")
        pattern = "".join(f"\\{char}" if char in "\\*?[" else char for char in name)
        files.write(exclude, (files.read(exclude) or b"") + os.fsencode(f"\n/{pattern}/\n"))


def add(tree: GitContext, name: str, ref: str | None, given: str | None) -> Result:
    exists = branches.tip(tree, name)
    if exists and ref:
        raise Refusal(f"There is a branch {one_line(name)} already. Leave `from` out to use it.")
    beside = f"{tree.home.root}-{name.replace('/', '-')}"
    path = _place(tree, given or beside)
    _check_place(tree, path)
    if exists:
        arguments = ["--", path, name]
    elif ref is None and (upstream := branches.on_a_remote(tree, name)):
        arguments = ["--track", "-b", name, "--", path, upstream]
    else:
        arguments = ["--no-track", "-b", name, "--", path, remotes.newest(tree, ref or "HEAD")]
    with tree.net.changing(Reach(refs=[f"refs/heads/{name}"])):
        outcome = tree.attempt("worktree", "add", "--quiet", *arguments)
        if outcome.returncode and git_dir_of(path) is None:
            raise Refusal(f"git worktree failed:\n{error_output(outcome)}")
        _exclude(tree, path)
    branches.note_failed_hook(tree, outcome)
    after = "Edit the files under this path, and give it as `worktree` to the dev tools."
    return {"worktree": path, "branch": one_line(name), "next": after}


def _remove_with_files(going: GitContext, home: GitContext) -> None:
    going.check_at_rest()
    going.net.record(Reach(worktree=going.git_dir))
    going.net.claim()
    with memory_stash.moving(going, home):
        outcome = home.attempt("worktree", "remove", "--", going.repo.root)
        if outcome.returncode and os.path.isdir(going.git_dir):
            advice = going.advice_on_changes(outcome)
            raise Refusal(f"git worktree failed:\n{error_output(outcome)}{advice}")
    if outcome.returncode:  # git goes on to forget a worktree even if it cannot delete every file
        going.notes.append(f"Some files are left there. {one_line(error_output(outcome), 1000)}")


def remove(tree: GitContext, given: str) -> Result:
    """Its branch stays, and its uncommitted memory comes to the session's own work tree."""
    home, root = tree.at(tree.home.root), _root_of(tree, given)
    known = list(every(home))
    if root == known[0] or relative_to(home.repo.root, root) is not None:
        raise Refusal(f"{one_line(root)} is the main worktree or this session's, so it stays.")
    if inner := [other for other in known if relative_to(other, root)]:
        raise Refusal(f"Nothing was removed: the worktree {list_names(inner)} is inside it.")
    if not os.path.exists(root):
        for git_dir, its_root in work_trees(home.repo).items():
            if its_root == root:
                tree.net.record(Reach(worktree=git_dir))
        home.run("worktree", "remove", "--", root)
        return {"removed": root}
    going = find(home, root)
    going.notes = home.notes = tree.notes
    memory_stash.recover_interrupted(going)
    for agent in going.policy.per_clone:  # Git may have left the spare as the only copy.
        per_clone.sync_backups(AgentMemory(going.repo, going.policy, agent), going.now)
    with going.net.step("remove-worktree"):
        _remove_with_files(going, home)
    tree.net.kept += going.net.kept
    return {"removed": root}
