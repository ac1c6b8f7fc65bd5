"""Writing an import in one step, and proving from the files that all of it arrived."""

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
    plan,
)
from tierkeep.memory.importer.source import Source
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import relative_to


def _check_apart(memory: AgentMemory, source: Source) -> None:
    written = [*[tier.file for tier in tiers.TIERS.values()], events.FILE, ARCHIVE]
    real = os.path.realpath(source.path)
    for name in written:
        if relative_to(real, os.path.realpath(memory.repo.path(memory.path(name)))) is not None:
            raise Refusal(f"{source.name} is part of the memory of {memory.agent} already.")


def _batches(found: list[records.Record]) -> Iterator[list[records.Record]]:
    batch: list[records.Record] = []
    size = 0
    for record in found:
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
    found = [
        records.new(
            IMPORTED,
            p.text,
            caller,
            now,
            section=p.section,
            source=source.name,
            day=p.day,
        )
        for p in new
        if p.to == ARCHIVE
    ]
    # A session names the file, so each batch has one of its own.
    return [
        records.append_to(memory, folder, Caller(memory.agent, new_id()), batch, now)
        for batch in _batches(found)
    ]


def _rest_of_agent(
    memory: AgentMemory, changes: list[FileWrite], count: int, now: float
) -> list[FileWrite]:
    """The line of the log, and those of the agent's files that are still missing."""
    line = events.line("import", f"{count} item{'s' * (count != 1)}", now)
    if not os.path.lexists(memory.repo.path(memory.path(events.FILE))):
        line = f"{events.first_line(now)}\n{line}"
    written = {change.path for change in changes}
    blanks = [
        FileWrite(path, None, memory.blank(tier, now).encode())
        for tier in tiers.TIERS.values()
        if (path := memory.path(tier.file)) not in written
        and not os.path.lexists(memory.repo.path(path))
    ]
    return [*blanks, events.append(memory, line)]


def preview(
    memory: AgentMemory, source: Source, now: float, *, revive: bool = False
) -> list[Placement]:
    _check_apart(memory, source)
    return plan(memory, source, now, revive=revive)[0]


def absent(memory: AgentMemory, placements: list[Placement]) -> list[Placement]:
    """Those whose whole text is in no tier and not in the archive, as the files now stand."""
    held = existing_texts(memory)
    return [placement for placement in placements if comparison_key(placement.text) not in held]


def apply(
    memory: AgentMemory, source: Source, now: float, *, revive: bool = False
) -> tuple[list[Placement], list[Placement]]:
    """Every item's placement, and the items that were not found on reading the files back."""
    _check_apart(memory, source)
    with Writer(memory.repo) as writer:
        placements, changes = plan(memory, source, now, revive=revive)
        if new := [placement for placement in placements if not placement.already]:
            changes = [*_archive(memory, source, new, now), *changes]
            changes += _rest_of_agent(memory, changes, len(new), now)
            for change in changes:
                memory.check_own(change.path)
            writer.commit("import", changes, now, agent=memory.agent, source=source.name)
        return placements, absent(memory, placements)
