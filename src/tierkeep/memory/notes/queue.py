"""The queue of new, changed and removed notes. It is part of local memory, one file for each.

An item stays after it has been written to a branch, until the default branch has caught up. So this
clone goes by its own correction meanwhile, and a later change follows the note to its pull request.
If that branch is deleted first, the item no longer counts.
"""

from __future__ import annotations

import os

from tierkeep.memory.metadata import PRIVATE
from tierkeep.memory.notes import default_branch
from tierkeep.memory.notes import note as note_format
from tierkeep.memory.notes.note import Note
from tierkeep.workspace import files, formats, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileRemoval, FileWrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.repo import Repo

FOLDER = "queue"


class QueuedNote:
    """`branch` is where it was saved or, once it is `written` to a work tree, where that was done.

    `supersedes` has the versions that git may hold and that this one replaces, the newest last.
    """

    def __init__(
        self,
        note: Note,
        branch: str,
        supersedes: list[str],
        *,
        removes: bool = False,
        written: bool = False,
    ) -> None:
        self.note = note
        self.branch = branch
        self.supersedes = supersedes
        self.removes = removes
        self.written = written

    @property
    def action(self) -> str:
        if self.removes:
            return "remove"
        return "change" if self.supersedes else "add"

    @property
    def is_only_queued(self) -> bool:
        """Whether git has never had any version of it."""
        return not (self.written or self.supersedes)

    def dump(self) -> bytes:
        stored = formats.QUEUED_NOTE.with_version({**vars(self), "note": self.note.row()})
        return jsontext.dumps(stored).encode()


def _name(key: tuple[str, str]) -> str:
    return f"{FOLDER}/{id_of(*key)}.json"


def is_abandoned(repo: Repo, item: QueuedNote) -> bool:
    """Whether it was written to a branch that is gone. A session's start asks, so no git is run."""
    common, ref = os.path.dirname(repo.shared_state_path()), f"refs/heads/{item.branch}"
    if not (item.written and item.branch):
        return False
    if any(os.path.exists(os.path.join(common, name)) for name in (ref, "reftable")):
        return False
    packed = files.read(os.path.join(common, "packed-refs")) or b""
    return os.fsencode(f" {ref}\n") not in packed and item.branch != repo.branch()


def _read_in_force(repo: Repo, name: str) -> QueuedNote | None:
    item = _read(repo, name)
    return None if item and is_abandoned(repo, item) else item


def _read(repo: Repo, name: str) -> QueuedNote | None:
    """An item that is damaged, or of a newer format, is skipped."""
    stored = formats.QUEUED_NOTE.upgrade_or_none(jsontext.read_object(repo.local_path(name))) or {}
    try:
        note, flags = Note(*stored["note"]), {key: stored[key] for key in ("removes", "written")}
        return QueuedNote(note, stored["branch"], stored["supersedes"], **flags)
    except (KeyError, TypeError):
        return None


def items(repo: Repo) -> list[QueuedNote]:
    names = [name for name in files.list_dir(repo.local_path(FOLDER)) if name.endswith(".json")]
    found = filter(None, [_read(repo, f"{FOLDER}/{name}") for name in names])
    return sorted(found, key=lambda item: (item.note.fields.get("at", ""), item.note.path))


def with_changes(repo: Repo, notes: list[Note]) -> list[Note]:
    """Apply this clone's changes and removals to notes from the default branch."""
    queued = {f"{FOLDER}/{name}" for name in files.list_dir(repo.local_path(FOLDER))}
    if len(notes) <= len(queued):
        queued &= {_name(note.key) for note in notes}
    changes = {item.note.key: item for name in queued if (item := _read_in_force(repo, name))}
    return [
        changes[note.key].note if note.key in changes else note
        for note in notes
        if note.key not in changes or not changes[note.key].removes
    ]


class NoteQueue:
    """Collects changes to the queue, which `writes` returns. Use it under local memory's lock."""

    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory
        self._changed: dict[tuple[str, str], QueuedNote | None] = {}
        self._team: default_branch.TeamNotes | None = None
        self._wordings: dict[tuple[str, str], Note] | None = None

    @property
    def team(self) -> default_branch.TeamNotes:
        self._team = self._team or default_branch.load(self._memory.repo, self._memory.policy)
        return self._team

    @property
    def waiting(self) -> list[QueuedNote]:
        """What these changes have put in the queue."""
        return [item for item in self._changed.values() if item and not item.written]

    def item(self, key: tuple[str, str]) -> QueuedNote | None:
        if key in self._changed:
            return self._changed[key]
        return _read_in_force(self._memory.repo, _name(key))

    def set(self, key: tuple[str, str], item: QueuedNote | None) -> None:
        self._changed[key] = item

    def _current(self, key: tuple[str, str]) -> Note | None:
        if item := self.item(key):
            return None if item.removes else item.note
        return self.team.all().get(key)

    def find(self, note_id: str) -> Note | None:
        """A note that the agent may change: one of its own, or a Project Fact."""
        return self._current((self._memory.agent, note_id)) or self._current(("", note_id))

    def repeated_by(self, note: Note) -> Note | None:
        """Another note that says the same, on the default branch or in the queue."""
        if (same := self.team.saying(note.owner, note.text)) and self._current(same.key) is same:
            return same
        if self._wordings is None:
            queued = [item.note for item in items(self._memory.repo) if not item.removes]
            self._wordings = {(one.owner, one.wording): one for one in queued}
        wording = note.wording
        same = self._wordings.get((note.owner, wording)) or self._wordings.get(("", wording))
        if same and (current := self._current(same.key)) and current.text == same.text:
            return same
        self._wordings[note.owner, wording] = note
        return None

    def _versions_in_git(self, key: tuple[str, str]) -> list[str]:
        if item := self.item(key):
            is_in_git = item.written and not item.removes
            return [*item.supersedes, item.note.version] if is_in_git else item.supersedes
        team_note = self.team.all().get(key)
        return [team_note.version] if team_note else []

    def _enqueue(self, note: Note, supersedes: list[str], *, removes: bool = False) -> None:
        # With sharing off, the item only corrects what this clone reads.
        repo, is_off = self._memory.repo, not self._memory.policy.shares_notes
        # A branch that lacks the note cannot take a change to it, so that need not wait for it.
        is_elsewhere = bool(supersedes) and not os.path.exists(repo.path(note.path))
        branch = "" if is_off or is_elsewhere else repo.branch()
        self.set(note.key, QueuedNote(note, branch, supersedes, removes=removes, written=is_off))

    def put(self, entry: Entry, *, may_add: bool = True) -> Note | None:
        """Queue an entry as a new or changed note. Returns the note that it repeats, if any."""
        memory = self._memory
        note = note_format.from_entry(memory.policy.memory_root, memory.agent, entry)
        item = self.item(note.key)
        if PRIVATE in entry.fields or not note_format.is_durable(entry):
            if item and item.is_only_queued:
                self.set(note.key, None)
        elif self._current(note.key):
            self.change(note)
        elif may_add and memory.policy.shares_notes and (memory.is_local or not note.owner):
            if same := self.repeated_by(note):
                return same
            self.change(note)
        return None

    def change(self, note: Note) -> None:
        """Queue a note's new version. It keeps the name of the file that git has."""
        item, versions = self.item(note.key), self._versions_in_git(note.key)
        known = item.note if item else self.team.all().get(note.key)
        if known and versions:
            note.path, note.agent = known.path, known.agent
        if item and item.removes and item.written and note.key not in self.team.all():
            self._enqueue(note, [])  # It was taken out of its pull request, and goes in again.
        elif versions[-1:] != [note.version] or (item and item.removes and item.written):
            self._enqueue(note, versions)
        elif known and (
            known.fields.get("sum") != note.fields.get("sum") or (item and not item.written)
        ):
            # Git has this text already. New checksums are not worth a pull request.
            self.set(note.key, QueuedNote(note, "", versions[:-1], written=True))

    def offer(self, entry: Entry) -> None:
        """Queue an entry that a person has named, even if it has been written out before."""
        note = note_format.from_entry(self._memory.policy.memory_root, self._memory.agent, entry)
        if note.section not in note_format.SHARED_SECTIONS:
            sections = ", ".join(note_format.SHARED_SECTIONS)
            raise Refusal(f"{entry.id} is not shared, since it is in none of: {sections}.")
        self.change(note)
        if item := self.item(note.key):
            self._enqueue(item.note, item.supersedes)

    def remove(self, note_id: str) -> None:
        if note := self.find(note_id):
            if versions := self._versions_in_git(note.key):
                self._enqueue(note, versions, removes=True)
            else:
                self.set(note.key, None)

    def withdraw(self, note_id: str) -> bool:
        """Take back this clone's change to a merged note, or else remove the note.

        Returns whether there was such a change.
        """
        for key in ((self._memory.agent, note_id), ("", note_id)):
            item, merged = self.item(key), self.team.all().get(key)
            if item and merged and (item.removes or item.note.version != merged.version):
                versions = [] if item.removes and item.written else self._versions_in_git(key)
                if versions[-1:] == [merged.version]:
                    self.set(key, None)
                else:
                    self._enqueue(merged, versions)
                return True
            if not item:
                self.set(key, None)  # This deletes one that was abandoned.
        self.remove(note_id)
        return False

    def writes(self) -> list[FileWrite]:
        writes = []
        for key, item in self._changed.items():
            name = _name(key)
            path, before = (
                f".git/tierkeep/local/{name}",
                files.read(self._memory.repo.local_path(name)),
            )
            if item and item.dump() != before:
                writes.append(FileWrite(path, before, item.dump(), name))
            elif before and not item:
                writes.append(FileRemoval(path, before, name))
        return writes
