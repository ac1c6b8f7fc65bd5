"""Rolls back a step that failed, without undoing what somebody else did meanwhile."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from tierkeep.git import step_paths
from tierkeep.git.client import GitClient, Index, copy_file
from tierkeep.git.discard_records import DiscardRecord
from tierkeep.workspace import files

# Everything that git keeps in its directory about an operation in progress.
OPERATION_FILES = (
    "rebase-merge", "rebase-apply", "sequencer",
    "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_RR", "MERGE_AUTOSTASH", "AUTO_MERGE",
    "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "ORIG_HEAD", "SQUASH_MSG",
    "BISECT_START", "BISECT_LOG", "BISECT_TERMS", "BISECT_NAMES", "BISECT_EXPECTED_REV",
    "BISECT_ANCESTORS_OK", "BISECT_FIRST_PARENT", "BISECT_RUN",
)  # fmt: skip
_REASON = "Tierkeep: roll back a failed step"


@dataclass
class GitSnapshot:
    """The state of the refs and files that a step can change, at one moment."""

    branch: str | None
    operation: str | None
    # A ref that does not exist has None.
    refs: dict[str, str | None]
    # The signature of each file, which is empty if there is none.
    files: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def read(cls, git: GitClient, refs: Iterable[str], names: Iterable[str] = ()) -> GitSnapshot:
        wanted = list(dict.fromkeys(["HEAD", *refs]))
        found = git.object_ids(wanted)
        signatures = {name: git.signature(name) for name in names}
        return cls(git.branch(), git.in_progress(), {r: found.get(r) for r in wanted}, signatures)

    @property
    def position(self) -> tuple[str | None, ...]:
        return self.branch, self.refs["HEAD"], self.operation


def copy_operation(source: str, target: str) -> None:
    """Make one folder's files about an operation in progress the same as another's."""
    for name in OPERATION_FILES:
        old, new = os.path.join(target, name), os.path.join(source, name)
        if os.path.isdir(old):
            shutil.rmtree(old)
        if os.path.isdir(new):
            shutil.copytree(new, old)
        elif os.path.isfile(new):
            copy_file(new, old)
        else:
            files.remove(old)


def restore_refs(git: GitClient, before: GitSnapshot, after: GitSnapshot) -> None:
    """Move back the refs that the step moved, except any that have moved again since."""
    now = GitSnapshot.read(git, before.refs)
    for ref, old in before.refs.items():
        new = after.refs.get(ref, old)
        if ref == "HEAD" or new == old or now.refs[ref] != new:
            continue
        if old:
            git.run("update-ref", "-m", _REASON, ref, old, new or "")
        elif ref.startswith("refs/heads/") and ref != f"refs/heads/{now.branch}":
            # Unlike update-ref, this drops its upstream, and spares a branch that is in use.
            git.run("branch", "--delete", "--force", "--", ref.removeprefix("refs/heads/"))
        else:
            git.run("update-ref", "-d", ref, new or "")


def restore_head(
    git: GitClient, record: DiscardRecord, before: GitSnapshot, after: GitSnapshot
) -> None:
    if before.branch and before.branch != after.branch:
        git.run("symbolic-ref", "-m", _REASON, "HEAD", f"refs/heads/{before.branch}")
    elif not before.branch and before.position[:2] != after.position[:2]:
        git.run("update-ref", "-m", _REASON, "--no-deref", "HEAD", before.refs["HEAD"] or "")
    copy_operation(record.path("operation"), git.git_dir)


def restore_index(git: GitClient, before: Index, names: Collection[str]) -> list[str]:
    """Also restores, and returns, paths that git chose for a conflict or a renamed folder."""
    now = git.index()
    changed = [n for n in {*before.entries, *now.entries} if before.get(n) != now.get(n)]
    moved_away = {os.path.basename(name) for name in names if not now.get(name)}
    others = [
        name
        for name in changed
        if now.is_conflicted(name)
        or (not before.get(name) and os.path.basename(name) in moved_away)
    ]
    git.restore_entries(before, {name for name in changed if name in names}.union(others))
    return others


def restore_files(
    git: GitClient, record: DiscardRecord, before: GitSnapshot, index: Index, names: Iterable[str]
) -> list[str]:
    """Restore files, once the index is restored. Return those that somebody else has edited.

    Whatever git writes in the work tree, it also has as an object. So content that git does not
    know is an edit by a person or a hook, and is left alone.
    """
    now = {name: git.signature(name) for name in names}
    copies, replaced, unstaged = set(record.copies()), set(record.named), set(record.changed)
    changed = [n for n in now if now[n] != before.files.get(n) and not record.matches(git, n)]
    blobs = git.hash_files(name for name in changed if now[name] and name not in replaced)
    known = git.object_ids(blobs.values())
    edited = {name for name, blob in blobs.items() if blob not in known}

    # An untracked file of which there is no copy is not the step's to remove.
    edited.update(n for n in changed if n in unstaged and n not in before.files and n not in copies)
    changed = [name for name in changed if name not in edited]
    for name in changed:
        if now[name]:
            git.remove(name)
    tracked = []
    for name in changed:
        was_clean = index.get(name) and name not in unstaged and before.files.get(name) != []
        if name not in copies and not was_clean:
            continue
        if step_paths.occupants(git, name):
            edited.add(name)
        elif name in copies:
            git.copy_in(record.path("files", name), name)
        else:
            tracked.append(name)
    git.check_out(tracked)
    if index.intended:
        git.intend_to_add(index.intended.difference(git.index().entries))
    return sorted(edited)
