"""Edits that change as few of a document's lines as possible. Each returns a new document."""

from __future__ import annotations

from tierkeep.memory import entry_text, markdown, metadata, tiers, timestamps
from tierkeep.memory.document import Document, Entry, Section

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    # Replaces lines `start` up to `end` with new lines, which have no line endings yet.
    Splice = tuple[int, int, list[str]]
    # An entry's cleaned text, and the fields of its comment.
    Item = tuple[str, dict[str, str]]


def _apply_splices(document: Document, splices: Iterable[Splice]) -> Document:
    old, done = document.lines, 0
    lines: list[str] = []
    for start, end, new in sorted(splices):
        lines += old[done:start]
        done = max(done, end)
        if new and lines and lines[-1][-1] not in "\r\n":
            lines[-1] += document.newline
        if new and not new[0] and lines and not lines[-1].strip():
            new = new[1:]  # The previous splice already left a blank line.
        lines += [line + document.newline for line in new]
        if new:
            continue
        above, below = lines[-1] if lines else "", _line(document, done)
        if not above.strip() and not below.strip():  # Avoid two blank lines in a row.
            if below:
                done += 1
            else:
                del lines[-1:]
        elif above.strip() and below.strip() and _would_join(above, below):
            lines.append(document.newline)
    return Document(document.tier, "".join(lines + old[done:]))


def _would_join(above: str, below: str) -> bool:
    """Whether `below` would continue or underline `above` if nothing stood between them."""
    starts_a_block = markdown.marker_of(below) or markdown.heading_level(below)
    return not (starts_a_block or markdown.heading_level(above))


def _line(document: Document, index: int) -> str:
    return document.lines[index] if 0 <= index < len(document.lines) else ""


def _has_blank_after_headings(document: Document) -> bool:
    """Whether the document's author leaves a blank line under headings."""
    written = [section for section in document.sections[1:] if section.blocks]
    return not written or any(not _line(document, s.end).strip() for s in written)


class _Layout:
    """Inserts list items with the blank lines needed to keep their neighbours intact."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._spaced = _has_blank_after_headings(document)
        self._block_ending_at = {b.end: b for section in document.sections for b in section.blocks}

    def between(self, start: int, end: int, lines: list[str]) -> Splice:
        document = self._document
        before, after = _line(document, start - 1), _line(document, end)
        if block := self._block_ending_at.get(start):
            tight = all(line.strip() for line in document.lines[block.start : start])
            joins_before = block.kind == "item" and tight
        else:
            joins_before = not self._spaced
        item_follows = markdown.marker_of(after) and all(lines)
        joins_after = item_follows or (markdown.heading_level(after) and not self._spaced)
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
    if body and _has_blank_after_headings(document):
        lines.append("")
    above = [""] if _line(document, at - 1).strip() else []
    below = [""] if following else []
    return _apply_splices(document, [(at, at, [*above, *lines, *body, *below])])


def _list_lines(items: list[Item], pad: str, marker: str, step: int) -> list[str]:
    """Format items as a list. A numbered list continues from `marker`."""
    lines: list[str] = []
    last: list[str] = []
    for text, fields in items:
        if marker[0].isdecimal():
            marker = f"{min(int(marker[:-1]) + step, 999_999_999)}{marker[-1]}"
        if not all(last):  # The previous item has several paragraphs.
            lines.append("")
        last = entry_text.item_lines(text, pad + marker, fields)
        lines += last
    return lines


def _top_level_entries(section: Section) -> list[Entry]:
    """Return the entries above the section's first `###` heading, where new ones belong."""
    first = next((block.start for block in section.blocks if block.kind == "heading"), None)
    return [entry for entry in section.entries if first is None or entry.start < first]


def add(document: Document, name: str, items: list[Item]) -> Document:
    """Add `items`, oldest first, at the top of Recent Actions or the end of any other section."""
    items = items[::-1] if name == tiers.RECENT else items
    section = document.section(name)
    if section is None:
        return _with_section(document, name, _list_lines(items, "", "-", 0))
    entries = _top_level_entries(section)
    listed = [entry for entry in entries if entry.kind == "item"]
    on_top = name == tiers.RECENT and listed
    at = listed[0].start if on_top else (entries[-1] if entries else section).end
    nearest = [document.lines[entry.start] for entry in (listed[:1] if on_top else listed[-2:])]
    markers = [markdown.marker_of(line) for line in nearest] or ["-"]
    increments = not on_top and (len(markers) == 1 or markers[0] != markers[1])
    pad = " " * markdown.indent_of(nearest[-1]) if nearest else ""
    lines = _list_lines(items, pad, markers[-1], 1 if increments else 0)
    return _apply_splices(document, [_Layout(document).between(at, at, lines)])


def rewrite(
    document: Document, removed: list[Entry], replaced: list[tuple[Entry, str, dict[str, str]]]
) -> Document:
    """Remove and replace entries. A `###` block that is replaced becomes an item of its section."""
    splices: list[Splice] = [(entry.start, entry.end, []) for entry in removed]
    layout = _Layout(document)
    moved: dict[str, list[Item]] = {}
    for entry, text, fields in replaced:
        if entry.kind == "item":
            first = document.lines[entry.start]
            marker = " " * markdown.indent_of(first) + markdown.marker_of(first)
            lines = entry_text.item_lines(text, marker, fields)
            if not all(lines) and _line(document, entry.end).strip():
                lines.append("")  # Formatters put a blank line after a multi-paragraph item.
            splices.append((entry.start, entry.end, lines))
        elif entry.kind == "heading" and entry.section.name:
            splices.append((entry.start, entry.end, []))
            moved.setdefault(entry.section.name, []).append((text, fields))
        else:
            lines = entry_text.item_lines(text, "-", fields)
            splices.append(layout.between(entry.start, entry.end, lines))
    document = _apply_splices(document, splices) if splices else document
    for name, items in moved.items():
        document = add(document, name, items)
    return document


def _comment_splice(document: Document, entry: Entry, fields: dict[str, str]) -> Splice:
    comment = metadata.write(fields)
    for at in range(entry.start, entry.end):
        line = document.lines[at]
        text, old = metadata.split(line)
        if old is not None:
            pad = " " * markdown.indent_of(line)
            return at, at + 1, [f"{text} {comment}" if text else pad + comment]
    first, last = (document.lines[at].rstrip() for at in (entry.start, entry.end - 1))
    if last.endswith(entry_text.LINE_ENDERS):
        pad = " " * (markdown.indent_of(first) + len(markdown.marker_of(first)) + 1)
        return entry.end, entry.end, [pad + comment]
    return entry.end - 1, entry.end, [f"{last} {comment}"]


def annotate(
    document: Document,
    comments_by_entry: list[tuple[Entry, dict[str, str]]],
    without: Iterable[Entry] = (),
) -> Document:
    """Write a new comment on each given entry, keeping its text, and remove `without`."""
    splices = [_comment_splice(document, entry, fields) for entry, fields in comments_by_entry]
    splices += [(entry.start, entry.end, []) for entry in without]
    return _apply_splices(document, splices) if splices else document


def _raw_lines(source: Document, entry: Entry) -> list[str]:
    return [line.rstrip("\r\n") for line in source.lines[entry.start : entry.end]]


def revert(document: Document, current: Entry, source: Document, entry: Entry) -> Document:
    """Give an entry the lines that it has in another version of the document."""
    if entry.kind == current.kind:
        return _apply_splices(document, [(current.start, current.end, _raw_lines(source, entry))])
    return restore(rewrite(document, [current], []), source, entry)


def restore(document: Document, source: Document, entry: Entry) -> Document:
    """Insert an entry from another version of the document, beside its old neighbours."""
    name, lines = entry.section.name, _raw_lines(source, entry)
    section = document.section(name) if name else document.sections[0]
    if section is None:
        return _with_section(document, name, lines)
    present = _top_level_entries(section)
    ends, starts = {e.id: e.end for e in present}, {e.id: e.start for e in present}
    index = entry.section.entries.index(entry)
    places = [ends[e.id] for e in entry.section.entries[:index][::-1] if e.id in ends]
    places += [starts[e.id] for e in entry.section.entries[index:] if e.id in starts]
    at = places[0] if places else (present[-1] if present else section).end
    if entry.kind == "item":
        return _apply_splices(document, [_Layout(document).between(at, at, lines)])
    if entry.kind == "heading" and section.entries:  # Put it last, or it would absorb what follows.
        at = section.entries[-1].end
    above, below = ([""] if _line(document, n).strip() else [] for n in (at - 1, at))
    return _apply_splices(document, [(at, at, [*above, *lines, *below])])


def set_last_updated(document: Document, time: str) -> Document:
    """Set Last Updated. A remark that a person wrote beside the old time is kept."""
    at = document.stamp_line
    section = document.section(tiers.LAST_UPDATED)
    line = f"{time} {'' if at is None else timestamps.updated_remark(document.lines[at])}".rstrip()
    if section is None:
        unstamped = document if at is None else _apply_splices(document, [(at, at + 1, [])])
        return _with_section(unstamped, tiers.LAST_UPDATED, [line])
    if at is None:
        return _apply_splices(
            document, [_Layout(document).between(section.end, section.end, [line])]
        )
    if at == section.start:  # The time was part of the heading.
        heading = f"{'#' * markdown.heading_level(document.lines[at])} {tiers.LAST_UPDATED}"
        below = [""] if _line(document, at + 1).strip() else []
        return _apply_splices(document, [(at, at + 1, [heading, "", line, *below])])
    return _apply_splices(document, [(at, at + 1, [line])])
