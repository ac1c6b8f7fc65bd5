"""The archive: immutable records, in one file for each writing session."""

from __future__ import annotations

import os

from tierkeep.memory import comments
from tierkeep.secrets import credentials
from tierkeep.workspace import clock, files
from tierkeep.workspace.decoding import legible, newline_of
from tierkeep.workspace.digests import id_of, new_id
from tierkeep.workspace.journal import Change

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import Memory
    from tierkeep.workspace.repo import Repo

VERSION = 1
OPENING = "<!-- tk-record "
# A file of this size is followed by another, since each append writes the whole file anew.
FULL_AT = 500_000


class Archived:
    """An entry that leaves a tier. `kind` is `evicted`, `replaced` or `removed`."""

    __slots__ = ("entry", "kind", "tier")

    def __init__(self, kind: str, tier: str, entry: Entry) -> None:
        self.kind = kind
        self.tier = tier
        self.entry = entry


def _clone_id(repo: Repo) -> str:
    stored = files.read(repo.local("clone"))
    if not stored:
        stored = new_id().encode()
        files.write(repo.local("clone"), stored, durable=False)
    return stored.decode(errors="replace")


def _record(archived: Archived, caller: Caller, now: float) -> str:
    entry = archived.entry
    facts = {
        "v": str(VERSION),
        "id": new_id(),
        "at": clock.stamp(now),
        "agent": caller.agent,
        "kind": archived.kind,
        "run": caller.run,
        "tier": archived.tier,
        "section": entry.section.name,
        "entry": entry.id,
    }
    header = comments.write({k: comments.encode(v) for k, v in facts.items() if v}, OPENING)
    # A credential that a person pasted must be removable, and nothing takes one out of a record.
    body = credentials.redact("\n".join(entry.lines)).replace(OPENING, "&lt;" + OPENING[1:])
    if entry.fields:
        body += ("\n  " if len(entry.lines) > 1 else " ") + comments.write(entry.fields)
    return legible(f"{header}\n\n{body}\n")


def _open_file(memory: Memory, stem: str) -> tuple[str, bytes | None]:
    """The first of a writer's files that has room, and holds only records of this version."""
    number, ours = 1, f"{OPENING}v={VERSION} ".encode()
    while True:
        path = memory.path(f"archive/{stem}{f'-{number}' * (number > 1)}.md")
        real = memory.resolve(path)
        if not os.path.isfile(real) or os.path.getsize(real) < FULL_AT:
            data = memory.read_file(path)
            if not data or 0 < data.count(ours) == data.count(OPENING.encode()):
                return path, data
        number += 1


def append(memory: Memory, caller: Caller, leaving: list[Archived], now: float) -> Change:
    """The branch is part of the file's name, so that two branches never append to one file."""
    writer = id_of(caller.session or _clone_id(memory.repo), memory.repo.head())
    path, before = _open_file(memory, f"{clock.day(now)}-{writer}")
    text = "\n" * bool(before) + "\n".join([_record(one, caller, now) for one in leaving])
    newline = newline_of((before or b"")[:4096].decode("latin-1"))
    return Change(path, before, (before or b"") + text.replace("\n", newline).encode())
