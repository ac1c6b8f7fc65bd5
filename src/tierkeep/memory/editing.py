"""Changes to a document that touch only the lines they must. Each returns a new document."""

from __future__ import annotations

from tierkeep.memory import escaping, markdown, stamps, tiers
from tierkeep.memory.document import Document, Entry, Section

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    # Lines `start` up to `end` give way to new ones, which have no line ends yet.
    Splice = tuple[int, int, list[str]]


def _spliced(document: Document, splices: Iterable[Splice]) -> Document:
    lines = list(document.lines)
    for start, end, new in sorted(splices, reverse=True):
        if new and start and lines[start - 1][-1] not in "\r\n":
            lines[start - 1] += document.newline
        lines[start:end] = [line + document.newline for line in new]
        if new or not start or lines[start - 1].strip():
            continue
        if start == len(lines) or not lines[start].strip():
            del lines[start - 1 if start == len(lines) else start]  # leave no two blank lines
    return Document(document.tier, "".join(lines))


def _line(document: Document, index: int) -> str:
    return document.lines[index] if 0 <= index < len(document.lines) else ""


def _is_airy(document: Document) -> bool:
    """Whether its author leaves a blank line under headings."""
    written = [section for section in document.sections[1:] if section.blocks]
    return not written or any(not _line(document, s.end).strip() for s in written)


def _set_apart(document: Document, start: int, end: int, lines: list[str]) -> Splice:
    """Put an item between lines, with the blank lines that keep it and its neighbours whole."""
    ends = {block.end: block.kind for section in document.sections for block in section.blocks}
    before, after = _line(document, start - 1), _line(document, end)
    joins_before = ends.get(start) == "item" or (start not in ends and not _is_airy(document))
    item_follows = markdown.marker_of(after) and not markdown.indent_of(after)
    joins_after = item_follows or (markdown.heading_level(after) and not _is_airy(document))
    above = [""] if before.strip() and not joins_before else []
    below = [""] if after.strip() and not joins_after else []
    return start, end, [*above, *lines, *below]


def _with_section(document: Document, name: str, body: list[str]) -> Document:
    order = [tiers.LAST_UPDATED, *document.tier.sections]
    later = order[order.index(name) + 1 :] if name in order else []
    following = [s for s in document.sections[1:] if s.name in later or name == order[0]]
    if name in tiers.SUBSECTIONS:
        parent = document.section(tiers.OWN) or document.section(tiers.OWNERSHIP)
        if parent is None:
            return _with_section(_with_section(document, tiers.OWNERSHIP, []), name, body)
        following = document.sections[document.sections.index(parent) + 1 :]
    at = following[0].start if following else len(document.lines)
    lines = [f"{'###' if name in tiers.SUBSECTIONS else '##'} {name}"]
    lines += [""] * (bool(body) and _is_airy(document)) + body
    above = [""] if _line(document, at - 1).strip() else []
    return _spliced(document, [(at, at, [*above, *lines, *[""] * bool(following)])])


def _marker_after(document: Document, item: Entry | None, step: int) -> str:
    marker = markdown.marker_of(document.lines[item.start]) if item else "-"
    return f"{int(marker[:-1]) + step}{marker[-1]}" if marker[0].isdecimal() else marker


def _open_entries(section: Section) -> list[Entry]:
    """Those before any `###` heading, under which a new entry would seem to belong."""
    first = next((block.start for block in section.blocks if block.kind == "heading"), None)
    return [entry for entry in section.entries if first is None or entry.start < first]


def add(document: Document, name: str, text: str, fields: dict[str, str]) -> Document:
    section = document.section(name)
    if section is None:
        return _with_section(document, name, escaping.item(text, "-", fields))
    entries = _open_entries(section)
    items = [entry for entry in entries if entry.kind == "item"]
    neighbour: Entry | None
    if section.name == tiers.RECENT and items:
        at, neighbour, step = items[0].start, items[0], 0
    else:
        at, step = (entries[-1] if entries else section).end, 1
        neighbour = items[-1] if items else None
    pad = " " * markdown.indent_of(document.lines[neighbour.start]) if neighbour else ""
    lines = escaping.item(text, pad + _marker_after(document, neighbour, step), fields)
    start, end, lines = _set_apart(document, at, at, lines)
    if step == 0 and not lines[-1]:
        lines.pop()  # the next line is an item, however it is indented
    return _spliced(document, [(start, end, lines)])


def rewrite(
    document: Document, removed: list[Entry], replaced: list[tuple[Entry, str, dict[str, str]]]
) -> Document:
    """Remove and replace entries. A `###` block that is replaced becomes an item of its section."""
    splices: list[Splice] = [(entry.start, entry.end, []) for entry in removed]
    moved = []
    for entry, text, fields in replaced:
        if entry.kind == "item":
            first = document.lines[entry.start]
            marker = " " * markdown.indent_of(first) + markdown.marker_of(first)
            splices.append((entry.start, entry.end, escaping.item(text, marker, fields)))
        elif entry.kind == "heading" and entry.section.name:
            splices.append((entry.start, entry.end, []))
            moved.append((entry.section.name, text, fields))
        else:
            lines = escaping.item(text, "-", fields)
            splices.append(_set_apart(document, entry.start, entry.end, lines))
    document = _spliced(document, splices) if splices else document
    for name, text, fields in moved:
        document = add(document, name, text, fields)
    return document


def stamp(document: Document, time: str) -> Document:
    """Set Last Updated. A remark that a person wrote beside the old time is kept."""
    at = document.stamp_line
    section = document.section(tiers.LAST_UPDATED)
    line = f"{time} {'' if at is None else stamps.remark(document.lines[at])}".rstrip()
    if section is None:
        unstamped = document if at is None else _spliced(document, [(at, at + 1, [])])
        return _with_section(unstamped, tiers.LAST_UPDATED, [line])
    if at is None:
        return _spliced(document, [_set_apart(document, section.end, section.end, [line])])
    return _spliced(document, [(at, at + 1, [line])])
