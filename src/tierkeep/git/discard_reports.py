"""Works out what a step discarded, keeps only that, and tells the caller how to recover it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, TypedDict

from tierkeep.git import discard_records, snapshots
from tierkeep.git.client import GitClient, make_parent_folders
from tierkeep.git.discard_records import DiscardedItem, DiscardRecord
from tierkeep.workspace import files
from tierkeep.workspace.repo import common_dir_of
from tierkeep.workspace.text.sanitizer import list_names, one_line

if TYPE_CHECKING:
    from tierkeep.git.context import GitContext

STASH = "refs/stash"
_BRANCHES = "refs/heads/"
# Version 0.1.0 kept what it discarded in the log of this ref, which git expires in time.
_OLD_REF = "refs/tierkeep/discarded"
_MAX_LISTED = 20


class RecoveryItem(TypedDict, total=False):
    id: str
    what: str
    undo: str
    undo_in_shell: str
    folder: str


def all_refs(git: GitClient) -> list[list[str]]:
    """HEAD, the branches, the tags and each entry of the stash, with their commits."""
    found = {}
    for row in git.query("show-ref", "--head", "--dereference").splitlines():
        commit, _, ref = row.partition(" ")
        if not ref.startswith("refs/tierkeep/"):
            found[ref.removesuffix("^{}")] = commit  # a tag's commit comes after the tag itself
    stashes = git.reflog(STASH) if found.pop(STASH, None) else []
    return [*map(list, found.items()), *([STASH, commit] for commit, _ in stashes)]


def _unreachable(git: GitClient, commits: list[str]) -> set[str]:
    """Return the commits that no branch, tag, HEAD or other commit in the list can reach."""
    if not commits:
        return set()
    roots = ["--branches", "--tags", "--remotes", *(["HEAD"] if git.head() else [])]
    stdin = "".join(f"{commit}\n" for commit in commits).encode()
    options = ("--ignore-missing", "--parents", "--stdin", "--not", *roots)
    rows = [row.split() for row in git.output("rev-list", *options, "--", stdin=stdin).splitlines()]
    return {row[0] for row in rows}.difference(*(row[1:] for row in rows))


def _lost_commits(git: GitClient, record: DiscardRecord) -> list[DiscardedItem]:
    now = all_refs(git)
    present, names = {(ref, commit) for ref, commit in now}, {ref for ref, _ in now}
    # Branches come first, since they say best what a commit was.
    moved = [(ref, commit) for ref, commit in record.refs if (ref, commit) not in present]
    moved.sort(key=lambda pair: not pair[0].startswith(_BRANCHES))
    unreachable = _unreachable(git, [commit for ref, commit in moved if ref != STASH])
    kept: dict[str, DiscardedItem] = {}
    for ref, commit in moved:
        is_stash = ref == STASH or (ref.lower().endswith("autostash") and commit in unreachable)
        is_deleted_branch = ref.startswith(_BRANCHES) and ref not in names
        if is_stash:
            subject = git.output("log", "-1", "--format=%s", commit, "--")
            kept.setdefault(commit, DiscardedItem("stash", commit, one_line(f"stash {subject}")))
        elif is_deleted_branch or commit in unreachable:
            if ref.startswith("refs/"):
                what = f"{'branch' if ref.startswith(_BRANCHES) else 'ref'} {ref.split('/', 2)[-1]}"
            else:
                what = "detached HEAD"
            kept.setdefault(commit, DiscardedItem("commits", commit, what))
    return list(kept.values())


def _committed_blobs(git: GitClient, record: DiscardRecord) -> set[str]:
    """Return the blobs in HEAD, in the commits that the step added, and in a merge's other side."""
    head = git.head()
    sides = [commit for ref, commit in record.refs if ref.endswith("_HEAD")]
    blobs: set[str] = set()
    for commit in git.object_ids(filter(None, [head, *sides])).values():
        blobs.update(row.split()[2] for row in git.list_z("ls-tree", "-r", "-z", commit))
    if head and record.head and head != record.head:
        added = git.run("rev-list", head, f"^{record.head}", "--")
        blobs.update(change.new_blob for change in git.raw_diff("--stdin", "-m", stdin=added))
    return blobs


def _lost_from_index(context: GitContext, record: DiscardRecord, is_removed: bool) -> list[str]:
    """Staged versions that are no longer in the index, in the work tree or in a commit."""
    exempt = set(record.exempt)
    blobs = {
        name: entry.split()[1]
        for name, entry in record.staged.items()
        if int(entry.split()[0]) and name not in exempt
    }
    if blobs and not is_removed:
        index = context.index()
        blobs = {name: blob for name, blob in blobs.items() if index.blob(name) != blob}
        on_disk = context.hash_files(blobs)
        blobs = {name: blob for name, blob in blobs.items() if on_disk.get(name) != blob}
    committed = _committed_blobs(context, record) if blobs else set()
    return [name for name, blob in blobs.items() if blob not in committed]


def _drop_needless_copies(git: GitClient, record: DiscardRecord, is_removed: bool) -> list[str]:
    """Delete the copies of files that are intact. Return those that exist only as a copy."""
    exempt, lost = set(record.exempt), []
    for name in record.copies():
        if name in exempt or (not is_removed and record.matches(git, name)):
            os.unlink(record.path("files", name))
        else:
            lost.append(name)
    for folder, _, _ in os.walk(record.path("files"), topdown=False):
        with suppress(OSError):  # only an empty folder can be removed
            os.rmdir(folder)
    for name in lost:
        make_parent_folders(record.path("files", name))  # a nested repository needs empty ones
    return lost


def _snapshot(git: GitClient, record: DiscardRecord, names: Iterable[str], *, on_disk: bool) -> str:
    """Commit some files as they were before the step. The second parent has them as staged."""
    wanted = set(names)
    with git.temp_index(record.head) as env:
        parent = record.head or snapshots.commit_index(git, env, "empty")
        git.set_entries({n: entry for n, entry in record.staged.items() if n in wanted}, env)
        staged = snapshots.commit_index(git, env, "index", record.head)
        if on_disk:
            copied = wanted.intersection(record.changed, record.copies())
            os.makedirs(record.path("files"), exist_ok=True)
            git.stage_from(record.path("files"), copied, wanted.intersection(record.deleted), env)
        message = f"{snapshots.SUBJECT}\n\nRecord {record.id}\n"
        return snapshots.commit_index(git, env, message, parent, staged)


def _lost_files(
    context: GitContext, record: DiscardRecord, is_removed: bool
) -> list[DiscardedItem]:
    changed, exempt = set(record.changed), set(record.exempt)
    unstaged = _lost_from_index(context, record, is_removed)
    record.named = [name for name in record.named if name not in exempt]
    copies = _drop_needless_copies(context, record, is_removed)
    # Where the work tree agreed with the index, a staged version was the working file too.
    record.named = list(dict.fromkeys(record.named + [n for n in unstaged if n not in changed]))
    names = list(dict.fromkeys(record.named + copies))

    # Protected files include secrets that nobody thought to ignore. They stay out of commits.
    committable = [name for name in {*names, *unstaged} if name in changed or name in record.staged]
    protected = set(filter(context.is_protected, committable))
    for name in protected.intersection(unstaged):
        content = context.read_blob(name, record.staged[name].split()[1])
        files.write_new(record.path("staged" if name in changed else "files", name), content or b"")

    kept = []
    if names:
        commit = _snapshot(context, record, set(names) - protected, on_disk=True)
        kept.append(DiscardedItem("files", commit, f"{record.action} {list_names(names)}"))
    if staged := [name for name in unstaged if name in changed]:
        commit = _snapshot(context, record, set(staged) - protected, on_disk=False)
        kept.append(DiscardedItem("staged", commit, f"staged version of {list_names(staged)}"))
    return kept


def trim_to_lost(context: GitContext, record: DiscardRecord, *, is_removed: bool) -> None:
    """Cut a record down to what is lost, and list that in `record.kept`.

    If the record's own worktree `is_removed`, then `context` is any other worktree.
    """
    record.kept = _lost_files(context, record, is_removed) + _lost_commits(context, record)
    if record.removes and os.path.isdir(f"{common_dir_of(context.git_dir)}/{record.removes}"):
        shutil.rmtree(record.path("state"), ignore_errors=True)
    if record.kept or record.stash or os.path.isdir(record.path("state")):
        commits = {item.commit for item in record.kept}
        record.refs = [pair for pair in record.refs if pair[1] in commits]
        record.displaced = sorted(set(record.displaced).intersection(record.copies()))
        discard_records.finalize(context, record)
    else:
        shutil.rmtree(record.folder, ignore_errors=True)


def _undo_call(context: GitContext, kept: DiscardedItem, origin: GitContext) -> str:
    commit = kept.commit[:12]
    if kept.kind == "stash":
        return context.format_action("dev_stash", "apply", ref=commit)
    if kept.kind != "commits":
        return origin.restore_call(["."], commit)
    kind, _, name = kept.what.partition(" ")
    if kind != "branch" or context.find_commit(f"refs/heads/{name}"):
        name = f"kept-{commit}"
    return context.format_action("dev_branch", "start", name=name, **{"from": commit})


def recovery_items(
    context: GitContext, record: DiscardRecord, origin: GitContext
) -> list[RecoveryItem]:
    """List a record's items. Files go back to `origin`, which may be a removed worktree."""
    found = []
    for kept in record.kept[:_MAX_LISTED]:
        undo = _undo_call(context, kept, origin)
        item = RecoveryItem(id=kept.commit[:12], what=one_line(kept.what, 1000), undo=undo)
        tool, _, arguments = undo.partition(" ")
        if not context.offers(tool):
            item["undo_in_shell"] = context.home.command("tool", tool, arguments)
        if kept.kind in ("files", "staged") and any(
            discard_records.files_under(record.path(kept.kind))
        ):
            item["folder"] = record.path(kept.kind)
        found.append(item)
    return found


def recovery_notes(context: GitContext, record: DiscardRecord) -> list[str]:
    """Describe the losses that the caller did not ask for, or that only a person can restore."""
    found = [
        f"Commits on no branch were left. Start a branch from {kept.commit[:12]} for them."
        for kept in record.kept[:_MAX_LISTED]
        if kept.what == "detached HEAD"
    ]
    if unasked := sorted(set(record.copies()).difference(record.named, record.changed)):
        found.append(
            f"This step overwrote or deleted {list_names(unasked)}, of which git had no copy. The "
            f"earlier content is in {record.path('files')} for {discard_records.DAYS} days, "
            "and `undo` brings back only that. Tell the person."
        )
    for part in ("files", "staged"):
        # The guard's rules are slow over a whole build folder, and only a few are named anyway.
        names = sorted(discard_records.files_under(record.path(part)), key=lambda n: n.count("/"))[
            :1000
        ]
        if protected := [n for n in names if context.is_protected(n) and not context.is_memory(n)]:
            found.append(
                f"Only a person can bring back {list_names(protected)}, by copying from "
                f"{record.path(part)}."
            )
    if any(discard_records.files_under(record.path("state"))):
        found.append(f"Tierkeep's local state for that worktree is in {record.path('state')}.")
    if record.given_up:
        found.append(f"As the person agreed, there is no copy of {list_names(record.given_up)}.")
    return found


def latest_items(context: GitContext, count: int) -> list[RecoveryItem]:
    """List the most recently discarded items, newest first, for dev_status."""
    items = (kept for record in discard_records.newest_first(context.repo) for kept in record.kept)
    found = [(kept.commit, kept.what) for kept in islice(items, count)]
    found += context.reflog(_OLD_REF, f"-{count}")
    return [RecoveryItem(id=commit[:12], what=one_line(what)) for commit, what in found[:count]]
