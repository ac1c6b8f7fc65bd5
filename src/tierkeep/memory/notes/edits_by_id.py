"""The parts of a save that name a team note by its id, or change whether an entry is shared."""

from __future__ import annotations

from tierkeep.memory import command_lessons, entry_text, metadata
from tierkeep.memory.notes.note import Note
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.arguments import EntryChange, SaveArguments
    from tierkeep.memory.plan import SavePlan


def _edit(plan: SavePlan, note: Note, change: EntryChange) -> None:
    """Queue a note with new text or citations. With neither, it only gets new checksums."""
    fields = command_lessons.with_change(dict(note.fields), change)
    plan.notes += command_lessons.still_held(note.id, fields, change)
    if "text" in change:
        fields["at"] = clock.day(plan.now)
    if change.get("cites", metadata.cites_of(fields)) != metadata.cites_of(fields):
        fields.pop("cites", None)
        fields.update(plan.cited_files.cites_field(change["cites"]))
    text = entry_text.clean(change["text"]) if "text" in change else note.text
    fields = plan.cited_files.with_checksums(fields)
    plan.queue.change(Note(note.path, note.agent, note.section, text, fields))


def apply(plan: SavePlan, arguments: SaveArguments) -> SaveArguments:
    """Queue the changes to notes that no tier has. Returns the arguments that are left."""
    replace, remove = arguments.get("replace", []), arguments.get("remove", [])
    confirm, unshare = arguments.get("confirm", []), arguments.get("unshare", [])
    named = [*[change["id"] for change in replace], *remove, *confirm, *unshare]
    entries = plan.entries()
    notes = {
        name: note for name in named if name not in entries and (note := plan.queue.find(name))
    }
    for change in [change for change in replace if change["id"] in notes]:
        if change["id"] in remove:
            raise Refusal(f"Note {change['id']} is named twice. Replace it once, or remove it.")
        _edit(plan, notes[change["id"]], change)
    for name in [name for name in confirm if name in notes]:
        _edit(plan, plan.queue.find(name) or notes[name], {})
    for name in unshare:
        was_a_change = plan.queue.withdraw(name)
        if name in entries or not (was_a_change or name in notes):
            plan.annotate(name, share=False)
    for name in [name for name in remove if name in notes]:
        plan.queue.remove(name)
        plan.archive_removed_note(notes[name])
    for name in arguments.get("share", []):
        plan.queue.offer(plan.annotate(name, share=True))
    rest = arguments.copy()
    rest["replace"] = [change for change in replace if change["id"] not in notes]
    rest["remove"] = [name for name in remove if name not in notes]
    rest["confirm"] = [name for name in confirm if name not in notes]
    return rest
