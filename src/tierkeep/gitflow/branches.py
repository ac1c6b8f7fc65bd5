"""Starting, switching and deleting branches."""

from __future__ import annotations

from tierkeep.gitflow import carrying, discards, remotes
from tierkeep.gitflow.tree import Result, Tree
from tierkeep.guard.governed import changing_the_tree
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace.errors import Refusal


def tip(tree: Tree, name: str) -> str | None:
    return tree.find(f"refs/heads/{tree.check_name(name)}")


def on_a_remote(tree: Tree, name: str) -> str | None:
    """The remote branch of this name, if there is one."""
    for remote in sorted(remotes.every(tree), key=lambda remote: remote != "origin"):
        if tree.find(ref := f"refs/remotes/{remote}/{name}"):
            return ref
    return None


def _switch(tree: Tree, *arguments: str) -> None:
    with carrying.memory_aside(tree):
        # The ignored files that git would overwrite include .env.
        outcome = tree.attempt("switch", "--quiet", "--no-overwrite-ignore", *arguments)
    if outcome.status:
        raise Refusal(f"git switch failed:\n{outcome.words}{tree.advice_on_changes(outcome)}")


def start(tree: Tree, name: str, ref: str | None) -> Result:
    """The branch gets no upstream, so that no setting can aim its push at the one it came from."""
    tree.check_at_rest()
    if tip(tree, name):
        raise Refusal(
            f"There is a branch {one_line(name)} already. Give another name, or call "
            + tree.step("dev_branch", "switch", name=name)
        )
    if ref is None:
        with changing_the_tree(tree.repo, tree.now):
            tree.run("switch", "--quiet", "--no-track", "--create", name)
    else:
        commit = remotes.newest(tree, ref)
        discards.keep_loose_head(tree)
        _switch(tree, "--no-track", "--create", name, commit)
    return tree.position()


def switch(tree: Tree, name: str) -> Result:
    tree.check_at_rest()
    arguments = ["--no-guess", name]
    if not tip(tree, name):
        for remote in remotes.every(tree):
            remotes.try_fetch(tree, remote)
        if (upstream := on_a_remote(tree, name)) is None:
            raise Refusal(
                f"There is no branch {one_line(name)}. To start it, call "
                f"{tree.step('dev_branch', 'start', name=name)}, with `from` for a tag or commit."
            )
        arguments = ["--track", "--create", name, upstream]
    discards.keep_loose_head(tree)
    _switch(tree, *arguments)
    return tree.position()


def delete(tree: Tree, name: str) -> Result:
    commit = tip(tree, name)
    if commit is None:
        raise Refusal(f"There is no local branch {one_line(name)}.")
    if tree.protects_branch(name):
        raise Refusal(f"{one_line(name)} is a protected branch, so only a person deletes it.")
    if name == tree.branch():
        raise Refusal(f"You are on {one_line(name)}. Switch to another branch first.")
    kept = discards.keep(tree, commit, f"branch {name}")
    with changing_the_tree(tree.repo, tree.now):
        tree.run("branch", "--delete", "--force", "--", name)
    undo = tree.step("dev_branch", "start", name=name, **{"from": kept})
    return {"deleted": one_line(name), "discarded": kept, "undo": undo}
