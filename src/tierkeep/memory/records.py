"""Records: immutable Markdown under a one-line header, in one file for each writing session.

The archive, run records and scopes all use this format.
"""

from __future__ import annotations

import os

from tierkeep.memory import file_names, metadata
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
# Each append rewrites the whole file, so a new file is started at this size.
FULL_AT = 500_000
# The kind of record for an entry that a person has removed. Search no longer finds that entry.
# Those records have files of their own, since an undo takes them back, unlike all others.
FORGOTTEN, FORGOTTEN_SUFFIX = "forgotten", "-forgotten"


class Archived:
    """An entry on its way to the archive. `kind` says why, such as `evicted` or `replaced`."""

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
    """`facts` are the header's fields: `id`, `at`, `agent`, `kind` and any that its kind adds."""

    __slots__ = ("body", "facts")

    def __init__(self, facts: dict[str, str], body: str) -> None:
        self.facts = facts
        self.body = body

    @property
    def text(self) -> str:
        fields = {name: metadata.encode(value) for name, value in self.facts.items() if value}
        header = metadata.write(fields, OPENING)
        # Records are never edited, so a credential that got in could not be removed later.
        body = credentials.redact(self.body).replace(OPENING, "&lt;" + OPENING[1:])
        return repair_stray_bytes(f"{header}\n\n{body}\n")


def new(kind: str, body: str, caller: Caller, now: float, **more: str) -> Record:
    version = str(formats.RECORD_HEADER.version)
    facts = {"v": version, "id": new_id(), "at": clock.stamp(now), "agent": caller.agent}
    return Record({**facts, "kind": kind, "run": caller.run, **more}, body)


def split_raw(text: str) -> list[str]:
    """Split a file before each header, without parsing it. The first piece is often empty."""
    return text.replace("\r\n", "\n").replace(OPENING, "\0" + OPENING).split("\0")


def is_record_file(data: bytes | None) -> bool:
    return (data or b"")[:100].lstrip().startswith(OPENING.encode())


def parse(data: bytes) -> list[Record]:
    """Parse a file, skipping records of a newer version. Raises ValueError if it is not text."""
    text = repair_stray_bytes(decode(data)[0]).replace("\r\n", "\n")
    found = []
    for piece in f"\n{text}".split(f"\n{OPENING}")[1:]:
        header, _, body = piece.partition("\n")
        pairs = [word.partition("=") for word in header.rpartition("-->")[0].split()]
        facts = {name: metadata.decode(value) for name, _, value in pairs}
        version = formats.parse_version(facts.get("v", ""))
        if formats.RECORD_HEADER.can_read(version):
            facts = formats.RECORD_HEADER.migrate(facts, version, "A record")
            found.append(Record(facts, body.strip("\n")))
    return found


def _archive_record(archived: Archived, caller: Caller, now: float) -> Record:
    entry = archived.entry
    body = credentials.redact("\n".join(entry.lines))
    if entry.fields:
        body += ("\n  " if len(entry.lines) > 1 else " ") + metadata.write(entry.fields)
    place = {"tier": archived.tier, "section": entry.section.name, "entry": entry.id}
    return new(archived.kind, body, caller, now, **place)


def _file_with_room(memory: AgentMemory, stem: str) -> tuple[str, bytes | None]:
    """Return the first of a writer's files that has room and only records of this version."""
    number, ours = 1, f"{OPENING}v={formats.RECORD_HEADER.version} ".encode()
    while True:
        path = f"{stem}-{number}.md" if number > 1 else f"{stem}.md"
        real = memory.resolve(path)
        if not os.path.isfile(real) or os.path.getsize(real) < FULL_AT:
            data = memory.read_file(path)
            if not data or 0 < data.count(ours) == data.count(OPENING.encode()):
                return path, data
        number += 1


def append_to(
    memory: AgentMemory,
    folder: str,
    caller: Caller,
    records: list[Record],
    now: float,
    suffix: str = "",
) -> FileWrite:
    """Return the write that appends records in `folder`, a path from the repository's root.

    The file's name depends on the branch, so that two branches never append to one file. It also
    depends on the size of HEAD's reflog, so that a committed (and maybe squashed) file is final.
    """
    repo = memory.repo
    commits = files.signature(os.path.join(repo.git_dir or repo.state, "logs", "HEAD"))[3:]
    # A file in local memory is never committed, and must not take the name of one that was.
    place = ["local"] if memory.is_local else [repo.head(), *map(str, commits)]
    writer = id_of(caller.session or clone_id(repo), *place)
    path, before = _file_with_room(memory, f"{folder}/{clock.day(now)}-{writer}{suffix}")
    text = ("\n" if before else "") + "\n".join([record.text for record in records])
    newline = newline_of((before or b"")[:4096].decode("latin-1"))
    return FileWrite(path, before, (before or b"") + text.replace("\n", newline).encode())


def append_to_archive(
    memory: AgentMemory,
    caller: Caller,
    entries: list[Archived],
    now: float,
    more: Sequence[Record] = (),
    suffix: str = "",
) -> FileWrite:
    """Return the write that appends entries and other records to the agent's archive."""
    records = [*[_archive_record(archived, caller, now) for archived in entries], *more]
    return append_to(memory, memory.path(file_names.ARCHIVE), caller, records, now, suffix)
