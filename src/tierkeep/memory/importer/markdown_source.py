"""A flat Markdown file as items."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tierkeep.memory import comments, markdown, tiers, timestamps
from tierkeep.memory.document import Entry, Section
from tierkeep.memory.importer import classifier
from tierkeep.memory.importer.items import ImportItem, uncoloured
from tierkeep.workspace import clock

_BOLD_LINE = re.compile(r"\*\*([^*]{1,60}?):?\*\*:?|([^*:`|]{1,60}):")
# A short title with one of these words only says what the file is.
_TITLE = re.compile(r"\b(?:memory|memories|soul|user|notes)\b", re.IGNORECASE)
_TITLE_WORDS = 6
# Below every real heading.
_LABEL_LEVEL = 7


def _heading(block: markdown.Block, lines: list[str]) -> tuple[int, str] | None:
    """A line such as `**Rules**` or `Rules:` is a heading too, if it names a kind of memory."""
    if block.kind == "heading":
        return block.level, block.title
    alone = block.kind == "paragraph" and block.end == block.start + 1
    found = _BOLD_LINE.fullmatch(lines[block.start].strip()) if alone else None
    title = (found[1] or found[2]) if found else ""
    return (_LABEL_LEVEL, title) if classifier.is_only_a_label(title) else None


def _written(entry: Entry, headings: tuple[str, ...]) -> float | None:
    for text in (entry.fields.get("at", ""), entry.text.lstrip("*_["), *headings[::-1]):
        if (found := clock.find_date(text[:60])) and found[1] == 0:
            return found[0]
    return None


def _item(block: markdown.Block, lines: list[str], headings: tuple[str, ...]) -> ImportItem | None:
    place, whole = f"line {block.start + 1}", "".join(lines[block.start : block.end]).strip()
    if block.kind == "comment":
        ours = whole in tiers.UNFORMATTED or not comments.split(whole)[0]
        return None if ours else ImportItem(place, whole, aside=True)
    entry = Entry(Section("", False, 0, 0), block, lines)
    under_stamp = bool(headings) and tiers.section_named(headings[-1]) == tiers.LAST_UPDATED
    is_stamp = (under_stamp or timestamps.is_labelled(whole)) and "\n" not in whole
    aside = is_stamp and bool(clock.find_date(whole))
    return ImportItem(place, entry.text, headings, _written(entry, headings), aside)


def items(text: str) -> Iterator[ImportItem]:
    lines = markdown.lines_of(uncoloured(text))
    blocks = [block for block in markdown.blocks_of(lines) if block.kind != "rule"]
    levels = [_heading(block, lines) for block in blocks]
    trail: list[tuple[int, str]] = []
    titled = False
    for block, heading, following in zip(blocks, levels, [*levels[1:], (0, "")], strict=False):
        if heading is None:
            if item := _item(block, lines, tuple(title for _, title in trail)):
                yield item
            continue
        level, title = heading
        trail = [outer for outer in trail if outer[0] < level]
        may_be_title, titled = level == 1 and not titled, True
        if may_be_title and _TITLE.search(title) and len(title.split()) <= _TITLE_WORDS:
            continue
        if may_be_title and _is_sole(levels):
            yield ImportItem(f"line {block.start + 1}", title, aside=True)
            continue
        if following and following[0] <= level and not classifier.is_only_a_label(title):
            # With nothing under it, the heading is itself what somebody wanted remembered.
            yield ImportItem(f"line {block.start + 1}", title, tuple(outer for _, outer in trail))
        trail.append(heading)


def _is_sole(headings: list[tuple[int, str] | None]) -> bool:
    """Whether there is one top heading, over lesser ones, and it names no kind of memory."""
    found = [heading for heading in headings if heading]
    tops = [title for level, title in found if level == 1]
    return len(tops) == 1 and len(found) > 1 and not classifier.is_only_a_label(tops[0])
