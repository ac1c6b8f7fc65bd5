"""Scopes: memory that several agents share, stored as a folder of records starting with a brief."""

from __future__ import annotations

import os

from tierkeep.memory import file_names
from tierkeep.memory.records import Record
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import clock, files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line
from tierkeep.workspace.text_files import normalize_unicode

MAX_NAME = 60
MAX_FILE_BYTES = 20_000_000
BRIEF, SUMMARY, DECISION = "brief", "summary", "decision"
# Windows cannot check out a folder of one of these names.
_DEVICES = ("con", "prn", "aux", "nul", *[f"{d}{n}" for d in ("com", "lpt") for n in range(10)])


def _record_files(folder: str) -> list[str]:
    return [n for n in files.list_dir(folder) if n.endswith(".md") and not n.startswith(".")]


def names(memory: AgentMemory) -> list[str]:
    """List the scopes. A folder that an undo or git left without records is not one."""
    folder = memory.repo.path(f"{memory.policy.memory_root}/{file_names.SCOPES}")
    paths = {name: os.path.join(folder, name) for name in files.list_dir(folder)}
    return [name for name, path in paths.items() if os.path.isdir(path) and _record_files(path)]


def _is_combining_mark(char: str) -> bool:
    """Whether this is a vowel sign or an accent, which Hindi and Thai names need."""
    import unicodedata

    selects_a_glyph = "VARIATION" in unicodedata.name(char, "") or char == "\u034f"
    return unicodedata.category(char) in ("Mn", "Mc") and not selects_a_glyph


def _fits_a_name(char: str) -> bool:
    return char.isalnum() or char in "-_. " or _is_combining_mark(char)


def name_for(title: str) -> str:
    """The name of a scope that a person has given a title: its words, without the punctuation."""
    text = normalize_unicode(title).lower().replace("'", "").replace("\u2019", "")
    words = "".join([char if _fits_a_name(char) else " " for char in text]).split()
    name = " ".join(words).lstrip("-_. ")[:MAX_NAME].rstrip(". ")
    if not name:
        raise Refusal("Nothing was written: the name needs a letter or a digit.")
    return name


def _validate_name(given: str) -> str:
    """Validate a name, and lower its case because some file systems ignore case."""
    name = normalize_unicode(given).lower()
    if not (
        len(name) <= MAX_NAME
        and name[:1].isalnum()
        and name[-1] not in ". "
        and all(map(_fits_a_name, name))
    ):
        raise Refusal(
            f"'{one_line(given, MAX_NAME)}' cannot name a scope. Use up to {MAX_NAME} letters, "
            "digits, spaces, dots, hyphens and underscores, such as billing-redesign."
        )
    if name.partition(".")[0] in _DEVICES:
        raise Refusal(f"'{name}' cannot name a scope, since Windows keeps that name for a device.")
    return " ".join(name.split())


def time_of(record: Record, fact: str = "at") -> float:
    return clock.parse(record.facts.get(fact) or record.facts.get("at", "")) or 0


def _file_order(name: str) -> tuple[list[str], int, str]:
    """DAY-WRITER.md comes before DAY-WRITER-2.md, and that before DAY-WRITER-10.md."""
    return name.removesuffix(".md").split("-")[:4], len(name), name


class Scope:
    """`folder` is relative to the repository. `skipped` describes files that `read` left out."""

    def __init__(self, memory: AgentMemory, name: str) -> None:
        self.memory = memory
        self.name = _validate_name(name)
        self.folder = f"{memory.policy.memory_root}/{file_names.SCOPES}/{self.name}"
        self.skipped: list[str] = []

    def _files(self) -> list[str]:
        if os.path.islink(self.memory.repo.path(self.folder)):
            raise Refusal(f"{self.folder} is a link. A person must make it a folder of its own.")
        return _record_files(self.memory.resolve(self.folder))

    def exists(self) -> bool:
        return bool(self._files())

    def require(self) -> Scope:
        if self.exists():
            return self
        from tierkeep.workspace.suggestions import suggestion

        known = [one_line(name, MAX_NAME) for name in names(self.memory)]
        listed = ", ".join(known[:30]) + (", and more" if len(known) > 30 else "")
        hint = f"The scopes are: {listed}.{suggestion(self.name, known)} " if known else ""
        raise Refusal(
            f"There is no scope '{self.name}'. {hint}scope_open makes one from a `brief`."
        )

    def read(self) -> list[Record]:
        """Every record, in the order in which they were written."""
        from tierkeep.memory import records

        found, self.skipped = [], []
        for name in sorted(self._files(), key=_file_order):
            path = f"{self.folder}/{name}"
            try:
                found += records.parse(self.memory.read_file(path, MAX_FILE_BYTES) or b"")
            except Refusal as refusal:
                self.skipped.append(one_line(str(refusal), 400))
            except ValueError as error:
                self.skipped.append(one_line(f"{path} cannot be read: {error}.", 400))
        return sorted(found, key=lambda record: time_of(record, "written"))
