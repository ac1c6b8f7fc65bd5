"""Writes queued notes to the work tree, from where a commit takes them to a pull request."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tierkeep.memory.notes import note as note_format
from tierkeep.memory.notes import queue
from tierkeep.memory.notes.queue import NoteQueue, QueuedNote
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import files, git_objects, journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileRemoval, FileWrite
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

KIND = "share"


@dataclass(frozen=True)
class WaitingNote:
    """`held_back` says why it does not go out on this branch, and is empty if it does."""

    item: QueuedNote
    held_back: str

    def as_json(self) -> dict[str, str]:
        note = self.item.note
        about = {"id": note.id, "action": self.item.action, "path": note.path}
        waits = {"waits": self.held_back} if self.held_back else {}
        return {**about, "text": one_line(note.text, 120), **waits}


def _open_branches(repo: Repo, default: str) -> set[str]:
    """The local branches whose pull request may yet take a note.

    People often keep a branch after its merge, so one whose pushed copy is gone or merged is over.
    """
    fields = "--format=%(refname:lstrip=2) %(upstream:lstrip=3) %(upstream:track)"
    listing = ("for-each-ref", fields, "refs/heads")
    rows = [line.split(" ", 2) for line in git_objects.text(repo, *listing).splitlines()]
    merged = git_objects.text(repo, *listing, f"--merged=refs/remotes/origin/{default}")
    ended = {row[0] for line in merged.splitlines() if (row := line.split(" "))[0] == row[1]}
    return {name for name, _, state in rows if state != "[gone]"} - ended - {default}


def _version_here(memory: AgentMemory, item: QueuedNote) -> str | None:
    """The version of the note that the work tree has, or None if it has no such file."""
    note = item.note
    try:
        data = memory.read_file(note.path, note_format.MAX_BYTES)
        found = note_format.parse(note.path, note.agent, data or b"")
    except (Refusal, ValueError):
        return "unreadable"
    return found.version if found else None


def _is_on_a_branch(memory: AgentMemory, item: QueuedNote) -> bool:
    tips = git_objects.text(memory.repo, "for-each-ref", "--format=%(objectname)", "refs/heads")
    return any(git_objects.read(memory.repo, [f"{tip}:{item.note.path}" for tip in tips.split()]))


def _why_held_back(
    memory: AgentMemory, item: QueuedNote, is_merged: bool, open_branches: set[str]
) -> str:
    """Only a branch that has the version which an item replaces can take it without a conflict."""
    here = _version_here(memory, item)
    expected = item.supersedes[-1] if item.supersedes else None
    if item.removes and here is None and not is_merged and not _is_on_a_branch(memory, item):
        return ""  # It never reached a commit, so there is nothing left to do.
    if here != expected and (item.removes or here != item.note.version):
        return "this branch does not have the version of the note that it replaces"
    is_in_this_pull_request = bool(item.supersedes) and not is_merged
    if item.branch in open_branches - {memory.repo.branch()} and not is_in_this_pull_request:
        return f"it was saved on the branch {one_line(item.branch)}"
    return ""


def waiting(memory: AgentMemory) -> list[WaitingNote]:
    """Return every agent's queued notes that have not been written out."""
    policy = memory.policy
    items = [item for item in queue.items(memory.repo) if not item.written]
    if not (items and policy.local_memory):
        return []
    if not (policy.checkout_is_local and policy.shares_notes):
        return [WaitingNote(item, "this branch does not share notes") for item in items]
    team = NoteQueue(memory).team
    branches = _open_branches(memory.repo, team.branch)
    return [
        WaitingNote(item, _why_held_back(memory, item, item.note.key in team.all(), branches))
        for item in items
    ]


def unmerged(memory: AgentMemory) -> list[WaitingNote]:
    """Return what has been written out and is not on the default branch, and where it went."""
    team, found = NoteQueue(memory).team.all(), []
    for item in queue.items(memory.repo):
        merged = team.get(item.note.key)
        differs = (
            bool(merged) if item.removes else not merged or merged.version != item.note.version
        )
        if item.written and item.branch and differs:
            gone = ", which is gone" if queue.is_abandoned(memory.repo, item) else ""
            found.append(WaitingNote(item, f"it was written to {one_line(item.branch)}{gone}"))
    return found


def _content(changes: NoteQueue, repo: Repo, note: note_format.Note) -> bytes:
    """A note that goes back to the default branch's version gets that file's very bytes."""
    merged = changes.team.all().get(note.key)
    if merged and merged.version == note.version and changes.team.commit:
        blob = changes.team.parsed()[merged.path][0]
        return git_objects.read(repo, [blob])[0] or note.render()
    return note.render()


def _writes(memory: AgentMemory, items: Sequence[QueuedNote]) -> list[FileWrite]:
    changes = NoteQueue(memory)
    writes: list[FileWrite] = []
    for item in items:
        note = item.note
        if os.path.islink(memory.repo.path(note.path)):
            raise Refusal(f"Nothing was written: {note.path} is a link. A person must remove it.")
        before = memory.read_file(note.path)
        if item.removes and before is not None:
            writes.append(FileRemoval(note.path, before))
        elif not item.removes and _version_here(memory, item) != note.version:
            writes.append(FileWrite(note.path, before, _content(changes, memory.repo, note)))
        branch = memory.repo.branch()
        done = QueuedNote(note, branch, item.supersedes, removes=item.removes, written=True)
        changes.set(note.key, done)
    return writes + changes.writes()


def write_out(
    memory: AgentMemory, now: float, ids: Sequence[str] = ()
) -> tuple[list[WaitingNote], list[FileWrite]]:
    """Write this branch's notes, or those with these ids. Return them, and the writes made."""
    if not memory.policy.local_memory or all(item.written for item in queue.items(memory.repo)):
        return [], []
    with MemoryWriter(memory, now) as writer:
        found = waiting(memory)
        chosen = [n for n in found if (n.item.note.id in ids if ids else not n.held_back)]
        if writes := _writes(memory, [one.item for one in chosen]):
            writer.commit(KIND, writes, now, agent=memory.agent)
    return [WaitingNote(one.item, "") for one in chosen], writes


@contextmanager
def written_for_commit(
    memory: AgentMemory, now: float, *, enabled: bool
) -> Iterator[list[WaitingNote]]:
    """Write this branch's notes, and put them back in the queue if the block fails."""
    notes, writes = write_out(memory, now) if enabled else ([], [])
    head = git_objects.text(memory.repo, "rev-parse", "-q", "--verify", "HEAD") if writes else ""
    try:
        yield notes
    except BaseException:
        if writes and head == git_objects.text(memory.repo, "rev-parse", "-q", "--verify", "HEAD"):
            with MemoryWriter(memory, now) as writer:
                reversals = filter(None, [_reversal(memory.repo, write) for write in writes])
                writer.commit(KIND, list(reversals), now, agent=memory.agent)
        raise


def _reversal(repo: Repo, write: FileWrite) -> FileWrite | None:
    current = files.read(journal.location(repo, write.path, write.local))
    if write.local and current != write.after:
        return None  # It has been saved again since.
    if write.before is None:
        return FileRemoval(write.path, current, write.local)
    return FileWrite(write.path, current, write.before, write.local)
