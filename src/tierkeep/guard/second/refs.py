"""Noticing that HEAD or a branch has moved, by a few `stat` calls when none has."""

from __future__ import annotations

import os

from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import common_dir_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

_SECONDS = 3
_INCOMING = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")


def ask_git(repo: Repo, *arguments: str) -> bytes | None:
    """What git prints, or None if it fails."""
    from tierkeep.workspace import processes

    try:
        done = processes.run(processes.reading_git(repo.root, *arguments), timeout=_SECONDS)
    except Refusal:
        return None
    return None if done.returncode else done.stdout


def _commit_of(repo: Repo, ref: str) -> str:
    return (ask_git(repo, "rev-parse", "-q", "--verify", ref) or b"").decode().strip()


def _signatures(repo: Repo, names: list[str]) -> list[list[int]]:
    own = repo.git_dir or ""
    common = common_dir_of(own)
    paths = [f"{own}/HEAD", f"{own}/reftable", *[f"{own}/{name}" for name in _INCOMING]]
    paths += [f"{common}/{name}" for name in names]
    return [files.signature(path) for path in paths]


def current(repo: Repo, known: dict[str, Any]) -> dict[str, Any]:
    """The state of HEAD and the branches. It is `known` itself where nothing was touched."""
    if repo.git_dir is None or (
        known and _signatures(repo, known["places"]) == known["signatures"]
    ):
        return known
    common = common_dir_of(repo.git_dir)
    # Git moves a branch by a rename, which shows on its folder.
    folders = [folder[len(common) + 1 :] for folder, _, _ in os.walk(f"{common}/refs/heads")]
    places = ["packed-refs", "reftable", "refs/stash", *folders]
    state: dict[str, Any] = {"places": places, "signatures": _signatures(repo, places)}
    fields = "--format=%(refname:lstrip=2) %(objectname) %(HEAD)%(if)%(worktreepath)%(then)+%(end)"
    listing = ask_git(repo, "for-each-ref", fields, "refs/heads")
    if listing is None:
        return known
    rows = [row.split() for row in os.fsdecode(listing).splitlines()]
    state["branches"] = {row[0]: row[1] for row in rows}
    state["elsewhere"] = [row[0] for row in rows if row[2:] == ["+"]]
    state["branch"] = next((row[0] for row in rows if row[2:] == ["*+"]), "")
    state["stash"] = _commit_of(repo, "refs/stash")
    incoming = b"".join([files.read(f"{repo.git_dir}/{name}") or b"" for name in _INCOMING])
    state["incoming"] = next((word.decode() for word in incoming.split() if word.isalnum()), "")
    head = state["branches"].get(state["branch"])
    state["head"] = head or _commit_of(repo, "HEAD")
    return state


def moves(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """In words. What another work tree has checked out is that work tree's to answer for."""
    if before is after or not before:
        return []
    old, new = before["branches"], after["branches"]
    found = []
    for name in sorted({*old, *new} - {*before["elsewhere"], *after["elsewhere"]}):
        if name not in new:
            found.append(f"branch {name} was deleted (it was at {old[name][:10]})")
        elif name not in old:
            found.append(f"branch {name} was created")
        elif old[name] != new[name]:
            found.append(f"branch {name} moved from {old[name][:10]} to {new[name][:10]}")
    if after["stash"] and after["stash"] != before["stash"]:
        stash = after["stash"][:10]
        found.append(f"the newest stash is now {stash} (dev_files restores files `from` it)")
    was, now = (state["branch"] or state["head"][:10] for state in (before, after))
    if was and was != now:
        found.append(f"HEAD moved from {was} to {now or 'a new branch'}")
    return found
