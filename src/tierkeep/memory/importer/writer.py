"""Writes an import atomically, and then reads the files back to verify it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tierkeep.memory import events, records, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.importer.placement import (
    ARCHIVE,
    IMPORTED,
    Placement,
    comparison_key,
    existing_texts,
    look_up,
    plan,
)
from tierkeep.memory.importer.source import Source
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.repo import relative_to


def _refuse_own_files(memory: AgentMemory, source: Source) -> None:
    written = [*[tier.file for tier in tiers.TIERS.values()], events.FILE, ARCHIVE]
    real = os.path.realpath(source.path)
    for name in written:
        own = os.path.realpath(memory.repo.path(memory.path(name)))
        if own != real and relative_to(own, real):
            raise Refusal(f"{source.name} holds the memory of {memory.agent}. Name a file in it.")
        if relative_to(real, own) is not None:
            raise Refusal(f"{source.name} is part of the memory of {memory.agent} already.")


def _batches(archive_records: list[records.Record]) -> Iterator[list[records.Record]]:
    batch: list[records.Record] = []
    size = 0
    for record in archive_records:
        if size >= records.FULL_AT:
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += len(record.text.encode())
    if batch:
        yield batch


def _archive(
    memory: AgentMemory, source: Source, new: list[Placement], now: float
) -> list[FileWrite]:
    caller, folder = Caller(memory.agent), memory.path(ARCHIVE)
    archive_records = [
        records.new(IMPORTED, p.text, caller, now, section=p.section, source=source.name, day=p.day)
        for p in new
        if p.to == ARCHIVE
    ]
    # A lesson deleted by hand from a tracked tier leaves no other trace, and would come back.
    if keys := "\n".join(p.key for p in new if p.key):
        archive_records.append(
            records.new("import", f"From {source.name}.", caller, now, keys=keys)
        )
    # A record file is named after its session, so a new session gives each batch its own file.
    return [
        records.append_to(memory, folder, Caller(memory.agent, new_id()), batch, now)
        for batch in _batches(archive_records)
    ]


def _log_and_missing_files(
    memory: AgentMemory, writes: list[FileWrite], count: int, now: float
) -> list[FileWrite]:
    """Return the writes of the log line, and of the agent's files that are still missing."""
    line = events.line("import", "1 item" if count == 1 else f"{count} items", now)
    if not memory.exists(memory.path(events.FILE)):
        line = f"{events.first_line(now)}\n{line}"
    written = {write.path for write in writes}
    blanks = [
        FileWrite(path, None, memory.blank(tier, now).encode())
        for tier in tiers.TIERS.values()
        if (path := memory.path(tier.file)) not in written and not memory.exists(path)
    ]
    return [*blanks, events.append(memory, line)]


def preview(
    memory: AgentMemory, source: Source, now: float, *, revive: bool = False
) -> list[Placement]:
    _refuse_own_files(memory, source)
    return plan(memory, source, now, revive=revive)[0]


def _find_missing(memory: AgentMemory, placements: list[Placement]) -> list[Placement]:
    """Return the placements whose text is now in neither a tier nor the archive."""
    existing = existing_texts(memory)
    return [
        p
        for p in placements
        if not (look_up(p, existing) if p.already else comparison_key(p.text) in existing)
    ]


def apply(
    memory: AgentMemory, source: Source, now: float, *, revive: bool = False
) -> tuple[list[Placement], list[Placement]]:
    """Import the source. Return every placement, and those that were missing afterwards."""
    _refuse_own_files(memory, source)
    with MemoryWriter(memory, now) as writer:
        placements, writes = plan(memory, source, now, revive=revive)
        if new := [placement for placement in placements if not placement.already]:
            writes = [*_archive(memory, source, new, now), *writes]
            writes += _log_and_missing_files(memory, writes, len(new), now)
            for write in writes:
                memory.require_own_file(write.path)
            writer.commit(
                "import", memory.locate(writes), now, agent=memory.agent, source=source.name
            )
        return placements, _find_missing(memory, placements)
