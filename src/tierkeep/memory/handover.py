"""Carries local memory from one cloud run to the next, since it is lost with the run's disk.

Each branch has one file of records in the agent's `runs/` folder, which goes into its pull request.
A record holds the entries of one tier. Only a cloud run on that branch takes them in.
"""

from __future__ import annotations

from tierkeep.memory import file_names, metadata, records, tiers
from tierkeep.memory.local import views
from tierkeep.memory.notes import selection
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.workspace import clock
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import AgentMemory

KIND = "handover"
_MAX_BYTES = 200_000


def _suffix(memory: AgentMemory) -> str:
    return f"-{id_of(memory.repo.branch())}-{KIND}.md"


def _existing_path(memory: AgentMemory) -> str | None:
    top = memory.path(file_names.RUNS)
    months = [f"{top}/{month}" for month in memory.list_folder(top)]
    paths = [f"{month}/{name}" for month in months for name in memory.list_folder(month)]
    return next((path for path in paths if path.endswith(_suffix(memory))), None)


def _stored_bodies(memory: AgentMemory) -> dict[str, str]:
    path = _existing_path(memory)
    try:
        found = records.parse((path and memory.read_file(path, _MAX_BYTES)) or b"")
    except (OSError, ValueError, Refusal):
        return {}  # `tierkeep recall` reports files that cannot be read.
    return {record.facts.get("file", ""): record.body.strip() for record in found}


def _as_tier(entries: list[Entry]) -> str:
    sections: dict[str, list[str]] = {}
    for entry in entries:
        if metadata.PRIVATE not in entry.fields and entry.section.name:
            text = entry.text.replace("\n", "\n  ")
            comment = metadata.write({**entry.fields, "id": entry.id})
            sections.setdefault(entry.section.name, []).append(f"- {text} {comment}")
    return "\n\n".join([f"## {name}\n\n" + "\n".join(rows) for name, rows in sections.items()])


def _current_bodies(memory: AgentMemory) -> dict[str, str]:
    policy = memory.policy
    if not (memory.is_local and policy.checkout_is_local and policy.shares_notes):
        return {}
    entries = {
        tier.file: selection.local_entries(memory, memory.agent, [tier])
        for tier in (tiers.WORKING, tiers.LONG_TERM)
    }
    entries[file_names.PROJECT] = selection.local_entries(memory, "", ())
    return {file: body for file, found in entries.items() if (body := _as_tier(found))}


def is_outdated(memory: AgentMemory) -> bool:
    bodies = _current_bodies(memory)
    return bool(bodies) and bodies != _stored_bodies(memory)


def write(memory: AgentMemory, caller: Caller, now: float) -> list[str]:
    """Write or update this branch's file. Returns its path if that changed it."""
    if not is_outdated(memory):
        return []
    day = clock.day(now)
    new_path = memory.path(f"{file_names.RUNS}/{day[:7]}/{day}{_suffix(memory)}")
    path, bodies = _existing_path(memory) or new_path, _current_bodies(memory).items()
    text = "\n".join(
        [records.new(KIND, body, caller, now, file=file).text for file, body in bodies]
    )
    with MemoryWriter(memory, now) as writer:
        change = FileWrite(path, memory.read_file(path), text.encode())
        writer.commit(KIND, [change], now, agent=memory.agent)
    return [path]


def take_in(memory: AgentMemory, now: float) -> None:
    """Add the entries that the last run on this branch left, unless they were removed since."""
    paths = {tier.file: memory.path(tier.file) for tier in (tiers.WORKING, tiers.LONG_TERM)}
    paths[file_names.PROJECT] = f"{memory.policy.memory_root}/{file_names.PROJECT}"
    bodies = _stored_bodies(memory) if memory.is_local else {}
    if not bodies:
        return
    with MemoryWriter(memory, now) as writer:
        changes = []
        for file in paths.keys() & bodies.keys():
            before, added = memory.read_file(paths[file]), f"{bodies[file]}\n".encode()
            after = views.with_additions(memory, paths[file], before or b"", b"", added)
            changes += [FileWrite(paths[file], before, after)] if after != before else []
        if changes:
            writer.commit(KIND, memory.locate(changes), now, agent=memory.agent)
