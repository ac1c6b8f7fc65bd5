"""Recognises an entry that only repeats an instruction file, which the host loads by itself."""

from __future__ import annotations

import os

from tierkeep.memory import markdown
from tierkeep.workspace import files, text_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

_MAX_BYTES = 200_000
# Under a heading with one of these, "Mock the database" means the opposite.
_NEGATIONS = ("avoid", "don't", "don’t", "donts", "not ", "never", "forbid", "prohibit", "anti")


def _comparable(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".")


class InstructionFiles:
    """The paragraphs and list items of those files."""

    def __init__(self, repo: Repo, names: tuple[str, ...]) -> None:
        self._passages: set[str] = set()
        for path in map(repo.path, names):
            try:
                is_usable = os.path.isfile(path) and os.path.getsize(path) <= _MAX_BYTES
                text = text_files.decode(files.read(path) or b"")[0] if is_usable else ""
            except (OSError, ValueError):
                continue
            lines = markdown.lines_of(text_files.normalize_unicode(text))
            self._add(lines)

    def _add(self, lines: list[str]) -> None:
        negating = ""
        for block in markdown.blocks_of(lines):
            passage = "".join(lines[block.start : block.end]).lstrip()
            passage = _comparable(passage.removeprefix(markdown.marker_of(passage)))
            if block.kind in ("item", "paragraph"):
                self._passages.add(negating + passage)
            if block.kind == "heading" or (block.kind == "paragraph" and ":" in passage[-3:]):
                title = _comparable(block.title or passage).strip("*: ")
                negating = f"{title}: " if any(word in f"{title} " for word in _NEGATIONS) else ""

    def say(self, text: str) -> bool:
        """An import puts a passage's headings before it, followed by a colon."""
        if not self._passages:
            return False
        text = _comparable(text_files.normalize_unicode(text))
        forms = (text, text.partition(": ")[2], text.rpartition(" / ")[2])
        return not self._passages.isdisjoint(forms)
