"""Tables, bars and wrapped rows, drawn with Rich. No text is ever read as markup."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tierkeep.workspace.text.sanitizer import printable

Cell = str | Text

_GAP = "  "
_STYLES = {
    **dict.fromkeys(("ok", "fixed", "held"), "green"),
    **dict.fromkeys(("note", "medium", "skipped"), "yellow"),
    **dict.fromkeys(("problem", "high", "refused", "missed"), "bold red"),
    "low": "cyan",
}
_NEARLY_FULL = 0.8
# With less room than this beside its labels, a message goes under them.
_MIN_MESSAGE_WIDTH = 36
# What stays on one line: a command with all that follows it, or a word with its `code`.
_UNBROKEN = re.compile(r"(?:python[\d.]*|py|tierkeep|npm|copilot) .*|(?:`[^`]*`|\S)+")


def _wrapped(message: str, room: int) -> Iterator[str]:
    """What is too long for a line is left whole, for the terminal to fold and a person to copy."""
    for paragraph in message.split("\n"):
        start = end = 0
        for piece in _UNBROKEN.finditer(paragraph):
            if end > start and cell_len(paragraph[start : piece.end()]) > room:
                yield paragraph[start:end]
                start = piece.start()
            end = piece.end()
        yield paragraph[start:end]


def _padded(cell: Text, width: int, *, right: bool = False) -> Text:
    space = " " * (width - cell.cell_len)
    return Text.assemble(space, cell) if right else Text.assemble(cell, space)


class Screen:
    def __init__(self) -> None:
        self._console = Console(color_system=None if os.environ.get("NO_COLOR") else "auto")
        self.width, self.height = self._console.width or 80, self._console.height or 25
        self._full, self._empty, self._rule = "#.-" if self._console.options.ascii_only else "█░─"

    def _encodable(self, text: str) -> str:
        """Escape what the stream cannot encode, so that widths are measured on the real output."""
        encoding = sys.stdout.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)

    def text(self, text: Cell, style: str = "") -> Text:
        return text if isinstance(text, Text) else Text(self._encodable(text), style)

    def graded(self, grade: str, text: str | None = None) -> Text:
        """Text in the colour of a status or a severity."""
        return self.text(grade if text is None else text, _STYLES[grade.lower()])

    def bar(self, size: int, limit: int, width: int) -> Text:
        """It is empty only at nothing, and full only at the limit."""
        filled = width if size >= limit else min(max(width * size // limit, size > 0), width - 1)
        style = "red" if size > limit else "yellow" if size >= _NEARLY_FULL * limit else "green"
        return Text.assemble((self._full * filled, style), (self._empty * (width - filled), "dim"))

    def joined(self, *cells: Cell) -> Text:
        return Text(" ").join(map(self.text, cells))

    def print(self, *lines: Text) -> None:
        for line in lines:
            line.rstrip()
        self._console.print(Text("\n").join(lines), soft_wrap=True)

    def say(self, message: str, style: str = "") -> None:
        self.print(*[Text(line, style) for line in _wrapped(self._encodable(message), self.width)])

    def row(
        self, labels: Sequence[tuple[Cell, int]], messages: Iterable[str], fix: str = ""
    ) -> None:
        """Labels in columns of given widths, and beside them messages and what to do."""
        head = Text(_GAP).join([*[_padded(self.text(c), width) for c, width in labels], Text()])
        beside = self.width - head.cell_len >= _MIN_MESSAGE_WIDTH
        indent = " " * head.cell_len if beside else _GAP
        room = self.width - len(indent)
        lines = [
            Text(line) for message in messages for line in _wrapped(self._encodable(message), room)
        ]
        if fix:
            lines += [Text(line, "cyan") for line in _wrapped(self._encodable(f"Fix: {fix}"), room)]
        first = head + lines.pop(0) if beside and lines else head
        self.print(first, *[Text.assemble(indent, line) for line in lines])

    def table_width(self, headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> int:
        columns = zip(headings, *rows, strict=True)
        widths = [max(self.text(cell).cell_len for cell in column) for column in columns]
        return sum(widths) + len(_GAP) * (len(widths) - 1)

    def table(
        self, headings: Sequence[str], rows: Iterable[Sequence[Cell]], left: int = 1
    ) -> list[Text]:
        """A table's lines. The first `left` columns stand to the left, the others to the right."""
        cells = [[self.text(cell) for cell in row] for row in rows]
        top = [[self.text(heading, "bold") for heading in headings]] if headings else []
        widths = [max(c.cell_len for c in column) for column in zip(*top, *cells, strict=True)]
        lines = [
            Text(_GAP).join(_padded(c, widths[n], right=n >= left) for n, c in enumerate(row))
            for row in (*top, *cells)
        ]
        if top:
            lines.insert(1, Text(self._rule * min(lines[0].cell_len, self.width), "dim"))
        return lines
