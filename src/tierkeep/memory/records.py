"""Records: immutable Markdown under a one-line header, in one file for each writing session.

The archive, run records and scopes all have this format.
"""

from __future__ import annotations

import os

from tierkeep.memory import comments, file_names
from tierkeep.workspace import clock, files, formats
from tierkeep.workspace.digests import id_of, new_id
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text import credentials
from tierkeep.workspace.text_files import decode, newline_of, repair_stray_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.repo import Repo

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


def clone_id(repo: Repo) -> str:
    stored = files.read(repo.state_path("clone"))
    if not stored:
        stored = new_id().encode()
        files.write(repo.state_path("clone"), stored, durable=False)
    return stored.decode(errors="replace")


class Record:
    """`facts` has `id`, `at`, `agent` and `kind`, and whatever else its kind calls for."""

    __slots__ = ("body", "facts")

    def __init__(self, facts: dict[str, str], body: str) -> None:
        self.facts = facts
        self.body = body

    @property
    def text(self) -> str:
        header = comments.write(
            {k: comments.encode(v) for k, v in self.facts.items() if v}, OPENING
        )
        # A pasted credential must be removable, and nothing takes one out of a record.
        body = credentials.redact(self.body).replace(OPENING, "&lt;" + OPENING[1:])
        return repair_stray_bytes(f"{header}\n\n{body}\n")


def new(kind: str, body: str, caller: Caller, now: float, **more: str) -> Record:
    version = str(formats.RECORD_HEADER.version)
    facts = {"v": version, "id": new_id(), "at": clock.stamp(now), "agent": caller.agent}
    return Record({**facts, "kind": kind, "run": caller.run, **more}, body)


def is_record_file(data: bytes | None) -> bool:
    return (data or b"")[:100].lstrip().startswith(OPENING.encode())


def parse(data: bytes) -> list[Record]:
    """A file's records in order, but for those of a newer version. ValueError if it is no text."""
    found = []
    for piece in f"\n{repair_stray_bytes(decode(data)[0])}".replace("\r\n", "\n").split(
        f"\n{OPENING}"
    )[1:]:
        header, _, body = piece.partition("\n")
        pairs = [word.partition("=") for word in header.rpartition("-->")[0].split()]
        facts = {name: comments.decode(value) for name, _, value in pairs}
        version = formats.parse_version(facts.get("v", ""))
        if formats.RECORD_HEADER.can_read(version):
            facts = formats.RECORD_HEADER.migrate(facts, version, "A record")
            found.append(Record(facts, body.strip("\n")))
    return found


def _of_entry(archived: Archived, caller: Caller, now: float) -> Record:
    entry = archived.entry
    body = credentials.redact("\n".join(entry.lines))
    if entry.fields:
        body += ("\n  " if len(entry.lines) > 1 else " ") + comments.write(entry.fields)
    place = {"tier": archived.tier, "section": entry.section.name, "entry": entry.id}
    return new(archived.kind, body, caller, now, **place)


def _open_file(memory: AgentMemory, stem: str) -> tuple[str, bytes | None]:
    """The first of a writer's files that has room, and holds only records of this version."""
    number, ours = 1, f"{OPENING}v={formats.RECORD_HEADER.version} ".encode()
    while True:
        path = f"{stem}{f'-{number}' * (number > 1)}.md"
        real = memory.resolve(path)
        if not os.path.isfile(real) or os.path.getsize(real) < FULL_AT:
            data = memory.read_file(path)
            if not data or 0 < data.count(ours) == data.count(OPENING.encode()):
                return path, data
        number += 1


def append_to(
    memory: AgentMemory, folder: str, caller: Caller, records: list[Record], now: float
) -> FileWrite:
    """`folder` is from the repository's root, and under the memory root.

    The branch is part of the file's name, so that two branches never append to one file. So is
    the size of HEAD's reflog, so that a file once committed, and maybe squashed, is left alone.
    """
    repo = memory.repo
    commits = files.signature(os.path.join(repo.git_dir or repo.state, "logs", "HEAD"))[3:]
    writer = id_of(caller.session or clone_id(repo), repo.head(), *map(str, commits))
    path, before = _open_file(memory, f"{folder}/{clock.day(now)}-{writer}")
    text = "\n" * bool(before) + "\n".join([record.text for record in records])
    newline = newline_of((before or b"")[:4096].decode("latin-1"))
    return FileWrite(path, before, (before or b"") + text.replace("\n", newline).encode())


def append(
    memory: AgentMemory,
    caller: Caller,
    leaving: list[Archived],
    now: float,
    more: Sequence[Record] = (),
) -> FileWrite:
    """To the agent's archive."""
    records = [*[_of_entry(one, caller, now) for one in leaving], *more]
    return append_to(memory, memory.path(file_names.ARCHIVE), caller, records, now)
