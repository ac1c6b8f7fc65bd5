"""Applies the team's edits and deletions of notes to the local entries that they came from."""

from __future__ import annotations

import os

from tierkeep.memory.notes import default_branch
from tierkeep.workspace import files, formats
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.arguments import EntryChange
    from tierkeep.memory.document import Entry
    from tierkeep.memory.notes.note import Note
    from tierkeep.memory.notes.queue import NoteQueue
    from tierkeep.memory.plan import SavePlan
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.journal import Writer
    from tierkeep.workspace.repo import Repo

    # What has become of each note that differs. None means that it was deleted.
    Changes = dict[tuple[str, str], Note | None]

KIND = "team"
_MAX_NOTICES = 10


def mark_seen(repo: Repo, commit: str) -> None:
    formats.NOTES_SEEN.write(repo.local_path("notes-seen.json"), {"commit": commit}, durable=False)


def _seen(repo: Repo) -> str:
    return formats.NOTES_SEEN.read(repo.local_path("notes-seen.json")).get("commit", "")


def _notices_path(memory: AgentMemory) -> str:
    return memory.repo.local_path(f"notices/{memory.agent}")


def pop_notices(memory: AgentMemory) -> list[str]:
    """What the agent has not yet been told about the team's changes to its entries."""
    if not (data := files.read(_notices_path(memory))):
        return []
    files.remove(_notices_path(memory))
    lines = data.decode(errors="replace").splitlines()
    more = len(lines) - _MAX_NOTICES
    return [*lines[:_MAX_NOTICES], f"And {more:,} more. See the archive."] if more > 0 else lines


def _changes_since(
    memory: AgentMemory, team: default_branch.TeamNotes, seen: str
) -> tuple[Changes, list[Note]]:
    """Return the changes, and the deleted notes as they were.

    It compares with the last commit that both have, since a rewritten branch has deleted nothing.
    """
    from tierkeep.workspace import git_objects

    base = git_objects.text(memory.repo, "merge-base", seen, team.commit) if seen else ""
    parsed = team.parsed()
    before = default_branch.read_commit(memory.repo, memory.policy, base, parsed) if base else {}
    if before == parsed:
        return {}, []
    old, new = default_branch.by_key(before)[0], team.all()
    changes: Changes = dict.fromkeys(old.keys() - new.keys())
    changes.update(
        {k: note for k, note in new.items() if k not in old or old[k].row() != note.row()}
    )
    return changes, [old[key] for key in old.keys() - new.keys()]


def _without_superseded(queue: NoteQueue, changes: Changes) -> Changes:
    """Drop the items that the default branch has settled, and the changes that an item outdates."""
    applying = {}
    for key, note in changes.items():
        item = queue.item(key)
        if (
            item
            and note
            and note.version in item.supersedes
            and (item.removes or note.version != item.note.version)
        ):
            continue
        queue.set(key, None)
        applying[key] = note
    return applying


def _differs(note: Note, entry: Entry) -> bool:
    from tierkeep.memory import command_lessons
    from tierkeep.memory.notes.note import text_of

    lessons = command_lessons.of(note.fields), command_lessons.of(entry.fields)
    return note.text != text_of(entry) or lessons[0] != lessons[1]


def _edit_entries(plan: SavePlan, owner: str, changes: Changes) -> list[str]:
    from tierkeep.memory import command_lessons, metadata, tiers
    from tierkeep.workspace.text.sanitizer import one_line

    drafts = [draft for name, draft in plan.drafts.items() if name != tiers.CORE.name]
    entries = [e for draft in drafts for e in draft.document.entries if (owner, e.id) in changes]
    notices = []
    for entry in [entry for entry in entries if metadata.PRIVATE not in entry.fields]:
        note, quoted = changes[owner, entry.id], f'{entry.id[:20]}, "{one_line(entry.text, 80)}"'
        if note is None:
            plan.rewrite([entry.id], [])
            notices.append(f"The team deleted the note {quoted}, so your entry was archived.")
        elif _differs(note, entry):
            change: EntryChange = {"id": entry.id, "text": note.text}
            exact = change.copy()
            exact["cites"] = metadata.cites_of(note.fields)
            exact["avoid"], exact["instead"] = command_lessons.of(note.fields)
            try:
                plan.rewrite([], [exact])
            except Refusal:  # A person has cited what is no path, or warned of what is no command.
                plan.rewrite([], [change])
            notices.append(f"The team reworded the note {quoted}. Your entry has their text now.")
    return notices


def _update_agent(
    memory: AgentMemory,
    writer: Writer,
    owner: str,
    changes: Changes,
    deleted: list[Note],
    now: float,
) -> None:
    from tierkeep.memory import project_facts
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.plan import SavePlan

    caller = Caller(memory.agent)
    plan = SavePlan(memory, caller, now) if owner else project_facts.new_plan(memory, caller, now)
    for draft in plan.drafts.values():
        draft.updates_timestamp = False
        draft.may_overflow = True  # The team's longer text must not fail to arrive.
    in_tiers = plan.entries()
    notices = _edit_entries(plan, owner, changes)
    for note in [note for note in deleted if note.owner == owner and note.id not in in_tiers]:
        plan.archive_removed_note(note)
    if writes := plan.finish():
        writer.commit(KIND, memory.locate(writes), now, agent=memory.agent)
    if notices:
        text = "".join([f"{notice}\n" for notice in notices]).encode(errors="replace")
        files.write(_notices_path(memory), (files.read(_notices_path(memory)) or b"") + text)


def apply(memory: AgentMemory, now: float, wait: float) -> None:
    """Catch up with the default branch, for all agents, if it has moved since the last time."""
    repo, policy = memory.repo, memory.policy
    team = default_branch.load(repo, policy)
    if team.commit in ("", _seen(repo)):
        return
    from tierkeep.memory.notes.queue import NoteQueue
    from tierkeep.memory.refresh import MemoryWriter
    from tierkeep.memory.store import AgentMemory

    with MemoryWriter(memory, now, wait) as writer:
        queue = NoteQueue(memory)
        changes, deleted = _changes_since(memory, queue.team, _seen(repo))
        changes = _without_superseded(queue, changes)
        for owner in {owner for owner, _ in changes}:
            other = AgentMemory(repo, policy, owner or memory.agent)
            if not owner or (other.is_local and os.path.isdir(repo.local_path(f"memory/{owner}"))):
                _update_agent(other, writer, owner, changes, deleted, now)
        if writes := queue.writes():
            writer.commit(KIND, writes, now)
        mark_seen(repo, queue.team.commit)
