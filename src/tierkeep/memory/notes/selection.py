"""The notes that an agent gets beside its local memory: each once, and within the budgets."""

from __future__ import annotations

from tierkeep.memory import expiry, file_names, model_view, tiers
from tierkeep.memory.notes import default_branch, queue
from tierkeep.memory.notes import note as note_format
from tierkeep.memory.project_facts import SharedFile
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.memory.document import Entry
    from tierkeep.memory.notes.note import Note

_MAX_PROBLEMS = 3


def local_entries(memory: AgentMemory, owner: str, among: Iterable[tiers.Tier]) -> list[Entry]:
    """The entries of some of an agent's tiers or, for the owner '', of MEMORY.md."""
    source = memory if owner else SharedFile(memory, file_names.PROJECT)
    entries = []
    for tier in among if owner else [tiers.LONG_TERM]:
        try:
            entries += source.read_accepted(tier).document.entries
        except Refusal:
            continue  # That is reported where the tier itself is read.
    return entries


def _not_among(notes: list[Note], entries: list[Entry]) -> list[Note]:
    ids, texts = {entry.id for entry in entries}, {entry.text for entry in entries}
    return [note for note in notes if note.id not in ids and note.text not in texts]


def beside_local(memory: AgentMemory) -> list[Note]:
    """Every agent's notes, with this clone's changes, and without those that a tier has."""
    notes = list(default_branch.load(memory.repo, memory.policy).all().values())
    by_owner: dict[str, list[Note]] = {}
    for note in queue.with_changes(memory.repo, notes) if notes else ():
        by_owner.setdefault(note.owner, []).append(note)
    found = []
    for owner, own in by_owner.items():
        source = AgentMemory(memory.repo, memory.policy, owner or memory.agent)
        found += _not_among(own, local_entries(source, owner, tiers.TIERS.values()))
    return found


def _within(
    notes: list[Note], entries: list[Entry], budget: int, now: float
) -> tuple[list[Note], int]:
    """Return the notes that fit and repeat no entry, and the number of those that do not fit."""
    lasting = [entry for entry in entries if entry.section.name not in tiers.PASSING_SECTIONS]
    shown, left_out, wordings = [], 0, {note_format.wording(entry.text) for entry in lasting}
    for note in _not_among(notes, entries):
        size = len(note.text.encode()) + len("- \n")
        if expiry.has_expired(note.fields, now):
            continue
        if size > budget:
            left_out += 1
        elif note.wording not in wordings:
            wordings.add(note.wording)
            shown.append(note)
            budget -= size
    return shown, left_out


def _render(
    memory: AgentMemory,
    branch: str,
    notes: list[Note],
    remarks: list[str],
    now: float,
    with_ids: bool,
) -> list[str]:
    if not (notes or remarks):
        return []
    header = f"[team notes, reviewed and merged to {branch}]" if branch else "[team notes]"
    body = model_view.render_entries(memory, note_format.as_document(notes), now, with_ids=with_ids)
    return [model_view.sanitize_memory("\n".join(filter(None, [header, body, *remarks])))]


def _did_not_fit(count: int, what: str) -> list[str]:
    text = f"[{count:,} more of the team's {what} did not fit here. memory_recall searches them.]"
    return [text] if count else []


def for_start(memory: AgentMemory, now: float) -> tuple[list[Note], list[str], str]:
    """The team's rules for this agent and the facts for all, remarks on them, and their branch."""
    team, limits = default_branch.load(memory.repo, memory.policy), memory.policy.limits
    shown: list[Note] = []
    remarks = [f"Warning: {problem}" for problem in team.problems[:_MAX_PROBLEMS]]
    for owner, what in ((memory.agent, "rules"), ("", "facts")):
        notes, more = team.for_start(owner)
        if not notes:
            continue
        entries = local_entries(memory, owner, (tiers.CORE, tiers.WORKING))
        # The facts share their budget with MEMORY.md.
        left = limits["project"] - sum([len(entry.text.encode()) + 3 for entry in entries])
        changed = queue.with_changes(memory.repo, notes)
        notes, left_out = _within(changed, entries, limits["notes"] if owner else left, now)
        shown += notes
        remarks += _did_not_fit(left_out + more, what)
    return shown, remarks, team.branch


def render_start(memory: AgentMemory, now: float, *, with_ids: bool) -> list[str]:
    notes, remarks, branch = for_start(memory, now)
    return _render(memory, branch, notes, remarks, now, with_ids)


def render_long_term(memory: AgentMemory, now: float) -> list[str]:
    """Render the team's lessons, patterns and decisions for this agent, with their ids."""
    team = default_branch.load(memory.repo, memory.policy)
    own = [note for note in team.all().values() if note.owner == memory.agent]
    notes = [
        n for n in queue.with_changes(memory.repo, own) if n.section in tiers.LONG_TERM.sections
    ]
    entries = local_entries(memory, memory.agent, tiers.TIERS.values()) if notes else []
    budget = memory.policy.limits[tiers.LONG_TERM.name]
    notes, left_out = _within(default_branch.newest_first(notes), entries, budget, now)
    return _render(memory, team.branch, notes, _did_not_fit(left_out, "notes"), now, True)
