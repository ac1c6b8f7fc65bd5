"""Choosing a remote and fetching from it. Do not hold the write lock, since a fetch can be slow."""

from __future__ import annotations

from tierkeep.git.context import GitContext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line


def list_all(context: GitContext) -> list[str]:
    return [name for name in context.output("remote").splitlines() if not name.startswith("-")]


def choose(context: GitContext, given: str | None, *settings: str) -> str:
    """Return the given remote, or the first that `settings` name. An address is never accepted."""
    known = list_all(context)
    if not known:
        raise Refusal("This repository has no remote. A person adds one.")
    if len(known) == 1 and not given:
        return known[0]
    wanted = [given] if given else [*map(context.config, settings), "origin"]
    if found := next((name for name in wanted if name in known), None):
        return found
    raise Refusal(f"Give `remote` as one of: {list_names(known, 20)}.")


def named_in_ref(context: GitContext, ref: str) -> str | None:
    """The remote in a name such as origin/main."""
    return next((name for name in list_all(context) if ref.startswith(f"{name}/")), None)


def fetch(context: GitContext, remote: str) -> None:
    context.run("fetch", "--quiet", "--no-recurse-submodules", "--", remote)


def try_fetch(context: GitContext, remote: str | None) -> None:
    """Fetch if possible. A failure, such as being offline, only adds a note."""
    try:
        if remote:
            fetch(context, remote)
    except Refusal as refusal:
        context.notes.append(f"What was last fetched is used. {one_line(str(refusal), 300)}")


def fetch_commit(context: GitContext, ref: str) -> str:
    """The commit that a ref names, after a fetch if it is a remote's."""
    try_fetch(context, named_in_ref(context, ref))
    return context.require_commit(ref)


def fetch_for_pull(context: GitContext, ref: str | None) -> str:
    """Fetch, and return the name of what a pull brings in."""
    branch = context.branch()
    if branch is None:
        raise Refusal(f"HEAD is on no branch. Switch to one, or call {context.new_branch_call()}")
    remote = named_in_ref(context, ref or "") or choose(context, None, f"branch.{branch}.remote")
    fetch(context, remote)
    if ref:
        name = f"{remote}/{ref.removeprefix(f'{remote}/')}"
    else:
        name = context.query("rev-parse", "--abbrev-ref", "@{upstream}") or f"{remote}/{branch}"
    if context.find_commit(name) is None:
        raise Refusal(
            f"There is no {one_line(name)} to pull. Give `ref`, such as {remote}/main, or publish "
            f"this branch with {context.format_action('dev_publish', 'push')}"
        )
    return name
