"""Which remote a branch belongs to, and fetching from it. Never call these under the write lock."""

from __future__ import annotations

from tierkeep.git.context import GitContext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line


def every(tree: GitContext) -> list[str]:
    return [name for name in tree.line("remote").splitlines() if not name.startswith("-")]


def choose(tree: GitContext, given: str | None, *settings: str) -> str:
    """A remote that is set up, never an address: the one given, or the first in `settings`."""
    known = every(tree)
    if not known:
        raise Refusal("This repository has no remote. A person adds one.")
    wanted = (
        [given] if given else [*map(tree.config, settings), "origin", *known * (len(known) == 1)]
    )
    if found := next((name for name in wanted if name in known), None):
        return found
    raise Refusal(f"Give `remote` as one of: {list_names(known, 20)}.")


def named_in_ref(tree: GitContext, ref: str) -> str | None:
    """The remote in a name such as origin/main."""
    return next((name for name in every(tree) if ref.startswith(f"{name}/")), None)


def fetch(tree: GitContext, remote: str) -> None:
    tree.run("fetch", "--quiet", "--no-recurse-submodules", "--", remote)


def try_fetch(tree: GitContext, remote: str | None) -> None:
    """Being offline is no reason to stop."""
    try:
        if remote:
            fetch(tree, remote)
    except Refusal as refusal:
        tree.notes.append(f"What was last fetched is used. {one_line(str(refusal), 300)}")


def newest(tree: GitContext, ref: str) -> str:
    """The commit that a ref names, after a fetch if it is a remote's."""
    try_fetch(tree, named_in_ref(tree, ref))
    return tree.commit_of(ref)


def to_pull(tree: GitContext, ref: str | None) -> str:
    """Fetch, and return the name of what a pull brings in."""
    branch = tree.branch()
    if branch is None:
        raise Refusal(f"HEAD is on no branch. Switch to one, or call {tree.branch_step()}")
    remote = (named_in_ref(tree, ref) if ref else None) or choose(
        tree, None, f"branch.{branch}.remote"
    )
    fetch(tree, remote)
    if ref:
        name = f"{remote}/{ref.removeprefix(f'{remote}/')}"
    else:
        name = tree.ask("rev-parse", "--abbrev-ref", "@{upstream}") or f"{remote}/{branch}"
    if tree.find(name) is None:
        raise Refusal(
            f"There is no {one_line(name)} to pull. Give `ref`, such as {remote}/main, or publish "
            f"this branch with {tree.format_action('dev_publish', 'push')}"
        )
    return name
