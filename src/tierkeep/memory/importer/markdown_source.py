"""Turns a Markdown file into import items."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tierkeep.memory import markdown, metadata, tiers, timestamps
from tierkeep.memory.document import Entry, Section
from tierkeep.memory.importer import classifier
from tierkeep.memory.importer.items import ImportItem, strip_colours
from tierkeep.workspace import clock

_BOLD_LINE = re.compile(r"\*\*([^*]{1,60}?):?\*\*:?|([^*:`|]{1,60}):")
# A short title with one of these words only says what the file is.
_TITLE = re.compile(r"\b(?:memory|memories|soul|user|notes)\b", re.IGNORECASE)
_TITLE_WORDS = 6
# A label line ranks below every real heading.
_LABEL_LEVEL = 7


def _heading(block: markdown.Block, lines: list[str]) -> tuple[int, str] | None:
    """A line such as `**Rules**` or `Rules:` is a heading too, if it names a kind of memory."""
    if block.kind == "heading":
        return block.level, block.title
    alone = block.kind == "paragraph" and block.end == block.start + 1
    found = _BOLD_LINE.fullmatch(lines[block.start].strip()) if alone else None
    title = (found[1] or found[2]) if found else ""
    return (_LABEL_LEVEL, title) if classifier.is_only_a_label(title) else None


def _written_at(entry: Entry, headings: tuple[str, ...]) -> float | None:
    for text in (entry.fields.get("at", ""), entry.text.lstrip("*_["), *headings[::-1]):
        if (found := clock.find_date(text[:60])) and found[1] == 0:
            return found[0]
    return None


def _item(block: markdown.Block, lines: list[str], headings: tuple[str, ...]) -> ImportItem | None:
    place, raw = f"line {block.start + 1}", "".join(lines[block.start : block.end]).strip()
    if block.kind == "comment":
        is_bookkeeping = raw in tiers.UNFORMATTED or not metadata.split(raw)[0]
        return None if is_bookkeeping else ImportItem(place, raw, archive_only=True)
    entry = Entry(Section("", False, 0, 0), block, lines)
    under_stamp = bool(headings) and tiers.section_named(headings[-1]) == tiers.LAST_UPDATED
    is_stamp = (under_stamp or timestamps.has_updated_label(raw)) and "\n" not in raw
    archive_only = is_stamp and bool(clock.find_date(raw))
    written, is_numbered = _written_at(entry, headings), markdown.marker_of(raw)[:1].isdecimal()
    return ImportItem(place, entry.text, headings, written, archive_only, is_numbered=is_numbered)


def items(text: str) -> Iterator[ImportItem]:
    lines = markdown.lines_of(strip_colours(text))
    blocks = [block for block in markdown.blocks_of(lines) if block.kind != "rule"]
    levels = [_heading(block, lines) for block in blocks]
    ancestors: list[tuple[int, str]] = []
    titled = False
    for block, heading, following in zip(blocks, levels, [*levels[1:], (0, "")], strict=False):
        if heading is None:
            if item := _item(block, lines, tuple(title for _, title in ancestors)):
                yield item
            continue
        level, title = heading
        ancestors = [outer for outer in ancestors if outer[0] < level]
        may_be_title, titled = level == 1 and not titled, True
        if may_be_title and _TITLE.search(title) and len(title.split()) <= _TITLE_WORDS:
            continue
        if may_be_title and _has_single_title(levels):
            yield ImportItem(f"line {block.start + 1}", title, archive_only=True)
            continue
        if following and following[0] <= level and not classifier.is_only_a_label(title):
            # A heading with nothing under it is itself the thing to remember.
            yield ImportItem(
                f"line {block.start + 1}", title, tuple(outer for _, outer in ancestors)
            )
        ancestors.append(heading)


def _has_single_title(headings: list[tuple[int, str] | None]) -> bool:
    """Whether there is a single top heading, above lesser ones, that names no section."""
    found = [heading for heading in headings if heading]
    tops = [title for level, title in found if level == 1]
    return len(tops) == 1 and len(found) > 1 and not classifier.is_only_a_label(tops[0])
