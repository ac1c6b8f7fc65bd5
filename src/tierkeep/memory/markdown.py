"""Splits Markdown into top-level blocks, by line number."""

from __future__ import annotations

from tierkeep.memory import metadata
from tierkeep.workspace import front_matter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Kind = Literal["heading", "item", "paragraph", "fence", "comment", "rule"]


class Block:
    """Lines `start` up to `end`. A table or a quotation counts as a paragraph.

    `title` is a heading's text or, for an entry, that of the `###` heading above it.
    """

    __slots__ = ("end", "kind", "level", "start", "title")

    def __init__(self, kind: Kind, start: int, end: int, level: int = 0, title: str = "") -> None:
        self.kind = kind
        self.start = start
        self.end = end
        self.level = level
        self.title = title


def lines_of(text: str) -> list[str]:
    """Split into lines with their endings. `str.splitlines` would also split at form feeds."""
    # Bytes are split only at CR and LF, which never occur inside a multi-byte UTF-8 character.
    lines = text.encode(errors="surrogatepass").splitlines(keepends=True)
    return [line.decode(errors="surrogatepass") for line in lines]


def indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip(" \t\u00a0"))].expandtabs(4))


def marker_of(line: str) -> str:
    """The bullet or number that makes a line a list item, or ''."""
    words = line[:40].split(None, 1)
    word = words[0] if words else ""
    numbered = word[-1:] in (".", ")") and word[:-1].isdecimal() and len(word) <= 10
    return word if (numbered or word in ("-", "*", "+", "•")) and not is_rule(line) else ""


def is_rule(line: str) -> bool:
    bare = line.strip()
    return bare[:1] in ("-", "*", "_") and bare.count(bare[0]) > 2 and not bare.strip(bare[0] + " ")


def heading_level(line: str) -> int:
    bare = line.strip()
    rest = bare.lstrip("#")
    level = len(bare) - len(rest)
    # Any whitespace counts, because a Mac keyboard easily types a no-break space after #.
    return level if level <= 6 and not rest[:1].strip() else 0


def fence_of(line: str) -> str:
    """The backticks or tildes with which a line opens a fence, or ''."""
    bare = line.lstrip()
    if not bare.startswith(("```", "~~~")):
        return ""
    rest = bare.lstrip(bare[0])
    return "" if bare[0] == "`" and "`" in rest else bare[: len(bare) - len(rest)]


def _closes(line: str, opening: str) -> bool:
    if opening == "<!--":  # An entry's own comment does not close one that a person opened.
        return "-->" in metadata.split(line)[0]
    bare = line.strip(" \t\r\n")
    return bare.startswith(opening) and not bare.strip(bare[0])


class Closings:
    """Finds where a fence or a comment ends. One that is never closed is plain text."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._unclosed: list[str] = []  # Caching these avoids quadratic searches.

    def after(self, start: int, opening: str) -> int | None:
        if any(opening.startswith(known) for known in self._unclosed):
            return None
        first = start if opening == "<!--" else start + 1
        for index in range(first, len(self._lines)):
            if _closes(self._lines[index], opening):
                return index + 1
        self._unclosed.append(opening)
        return None


def _starts_block(line: str) -> bool:
    if line.startswith("<!--"):
        return "id" not in (metadata.split(line)[1] or ())
    return bool(heading_level(line) or marker_of(line) or fence_of(line) or is_rule(line))


def _item_end(lines: list[str], start: int) -> int:
    inside = indent_of(lines[start]) + 2
    end = start + 1
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if not line.strip():
            continue
        continues = index == end and not _starts_block(line) and not line.startswith(">")
        if indent_of(line) < inside and not continues:
            break
        end = index + 1
    return end


def _paragraph(lines: list[str], start: int) -> Block:
    below = lines[start + 1].strip() if start + 1 < len(lines) else ""
    underlined = len(below) > 2 and below[0] in "=-" and not below.strip(below[0])
    title = lines[start].strip()
    if underlined and title[0] not in ">|" and len(title) <= 60 and ": " not in title:
        return Block("heading", start, start + 2, 1 if below[0] == "=" else 2, title)
    end = start + 1
    while end < len(lines) and lines[end].strip() and not _starts_block(lines[end]):
        end += 1
    return Block("paragraph", start, end)


def _block_at(lines: list[str], start: int, closings: Closings) -> Block:
    line = lines[start]
    if level := heading_level(line):
        return Block("heading", start, start + 1, level, line.strip().strip("#").strip())
    if is_rule(line):
        return Block("rule", start, start + 1)
    if marker_of(line):
        return Block("item", start, _item_end(lines, start))
    if (fence := fence_of(line)) and (end := closings.after(start, fence)):
        return Block("fence", start, end)
    if line.lstrip().startswith("<!--") and not metadata.split(line)[0].strip():
        return Block("comment", start, start + 1)
    if line.lstrip().startswith("<!--") and (end := closings.after(start, "<!--")):
        return Block("comment", start, end)
    return _paragraph(lines, start)


def _front_matter_end(lines: list[str]) -> int:
    """Require a key on the second line, because notes can also sit between two `---` rules."""
    if len(lines) > 2 and lines[0].startswith("-") and ":" in lines[1] and lines[1][0] != "#":
        return front_matter.line_count(lines)
    return 0


def blocks_of(lines: list[str]) -> list[Block]:
    closings = Closings(lines)
    index = _front_matter_end(lines)
    blocks = [Block("comment", 0, index)] if index else []
    while index < len(lines):
        if lines[index].strip():
            blocks.append(_block_at(lines, index, closings))
            index = blocks[-1].end
        else:
            index += 1
    return blocks
