"""The archive: immutable records, in one file for each writing session."""

from __future__ import annotations

from tierkeep.memory import comments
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
    body = "\n".join(entry.lines).replace(OPENING, "&lt;" + OPENING[1:])
    if entry.fields:
        body += ("\n  " if len(entry.lines) > 1 else " ") + comments.write(entry.fields)
    return legible(f"{header}\n\n{body}\n")


def append(memory: Memory, caller: Caller, leaving: list[Archived], now: float) -> Change:
    """The branch is part of the file's name, so that two branches never append to one file."""
    writer = id_of(caller.session or _clone_id(memory.repo), memory.repo.head())
    path = memory.path(f"archive/{clock.day(now)}-{writer}.md")
    before = memory.read_file(path)
    text = "\n" * bool(before) + "\n".join([_record(one, caller, now) for one in leaving])
    newline = newline_of((before or b"")[:4096].decode("latin-1"))
    return Change(path, before, (before or b"") + text.replace("\n", newline).encode())
