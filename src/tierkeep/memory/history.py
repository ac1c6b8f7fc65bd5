"""Reads the journal as a list of writes, each with its files' contents before and after."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from typing import Any

from tierkeep.workspace import formats, journal, text_files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileRemoval, FileWrite
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import credentials, hidden_characters
from tierkeep.workspace.text.sanitizer import one_line

UNDO = "undo"
# A rollback restored files, or a report left them and kept their old versions. Each has a request.
ROLLBACK, REPORT = "rollback", "report"
# These record a person's answer to such a request.
ACCEPT, REFUSE = "accept", "refuse"
# Git overwrote these files, so only their earlier contents are known.
CHECKOUT = "checkout"
NOT_TEXT = "(not text)"


@dataclass
class FileVersions:
    """None means that there is no file. If `appended`, `after` is only the added bytes."""

    path: str
    before: bytes | None
    after: bytes | None
    appended: bool = False
    local: str = ""  # Its name in local memory, if it lies there.

    @property
    def diff(self) -> str:
        try:
            old, new = (
                text_files.repair_stray_bytes(text_files.decode(data or b"")[0]).splitlines()
                for data in (self.before, self.after)
            )
        except ValueError:
            return NOT_TEXT
        lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        text = "\n".join([line for line in lines if not line.startswith("@@") and line[1:].strip()])
        return hidden_characters.reveal(credentials.redact(text))


class JournalWrite:
    def __init__(self, line: dict[str, Any]) -> None:
        self.line = line
        self.id: str = line["id"]
        self.kind: str = line["kind"]
        self.agent: str = line.get("agent", "")
        self.request: str = line.get("request", "")
        self.undone_by = ""

    @property
    def paths(self) -> list[str]:
        return [file["path"] for file in self.line.get("files", ())]

    def versions(self, repo: Repo) -> list[FileVersions]:
        line = formats.JOURNAL_LINE.upgrade(self.line, f"Write {self.id}")
        versions = []
        for file in line.get("files", ()):
            appended = "appended" in file
            before = b"" if appended else self._blob(repo, file["before"])
            after = self._blob(repo, file.get("appended") or file.get("after"))
            versions.append(
                FileVersions(file["path"], before, after, appended, file.get("local", ""))
            )
        return versions

    def _blob(self, repo: Repo, name: str | None) -> bytes | None:
        if name is None:
            return None
        data = journal.read_blob(repo, name)
        if data is None or digest(data) != name:
            raise Refusal(
                f"The journal no longer has the versions of write {self.id}. What it replaced or "
                "removed is in the archive, where `tierkeep recall` finds it."
            )
        return data


def to_file_write(
    path: str, before: bytes | None, after: bytes | None, local: str = ""
) -> FileWrite:
    return (
        FileRemoval(path, before, local) if after is None else FileWrite(path, before, after, local)
    )


def is_write(line: dict[str, Any]) -> bool:
    is_quarantine = line.get("kind") in (ROLLBACK, REPORT) and "request" in line
    return {"id", "kind", "at"} <= set(line) and (is_quarantine or "files" in line)


def writes(repo: Repo) -> list[JournalWrite]:
    """Return the writes, newest first. An undo that was itself undone has no effect."""
    found = [JournalWrite(line) for line in reversed(journal.lines(repo)) if is_write(line)]
    undone: dict[str, str] = {}
    for write in found:
        write.undone_by = undone.get(write.id, "")
        if write.kind == UNDO and not write.undone_by:
            undone[write.line.get("undoes", "")] = write.id
    return found


def find(all_writes: list[JournalWrite], name: str) -> JournalWrite:
    """Find a write by its own id or by its request's id."""
    for write in all_writes:
        if name and name in (write.id, write.request):
            return write
    raise Refusal(f"There is no write '{one_line(name, 40)}'. `tierkeep history` lists them.")
