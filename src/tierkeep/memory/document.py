"""Parses a tier's Markdown into sections and entries, keeping every line as it was written."""

from __future__ import annotations

from tierkeep.memory import markdown, metadata, tiers, timestamps
from tierkeep.workspace import clock, formats
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.text_files import newline_of, normalize_unicode, repair_stray_bytes

MARKER = metadata.write({"format": str(formats.MEMORY_FILE.version)})
# A formatter may change these characters, so the id of a hand-written entry ignores them.
_IGNORED_PUNCTUATION = dict.fromkeys(map(ord, "*_\\`~|#:;,'\"()-"))


class Section:
    """`known` sections have their standard name. The text before any heading has the name ''."""

    __slots__ = ("blocks", "end", "entries", "key", "known", "name", "start")

    def __init__(self, name: str, known: bool, start: int, end: int) -> None:
        self.name = name
        self.key = tiers.key(name)
        self.known = known
        self.start = start
        self.end = end  # This is where the heading ends, not the section.
        self.blocks: list[markdown.Block] = []
        self.entries: list[Entry] = []


class Entry:
    """`fields` come from the entry's comment, still encoded. A hand-written entry has none."""

    __slots__ = ("end", "fields", "id", "kind", "lines", "section", "start", "text", "title")

    def __init__(self, section: Section, block: markdown.Block, lines: list[str]) -> None:
        self.section = section
        self.kind = block.kind
        self.title = block.title
        self.start = block.start
        self.end = block.end
        self.id = ""
        self.fields: dict[str, str] = {}
        self.lines: list[str] = []
        for line in lines[block.start : block.end]:
            text, fields = metadata.split(line)
            if fields is None or self.kind == "fence":
                self.lines.append(line.rstrip("\r\n"))
                continue
            self.fields = self.fields or fields
            if text.strip():
                self.lines.append(text)
        self.text = self._text()

    def _text(self) -> str:
        """Return the entry's text without its comment or bullet."""
        first, *rest = self.lines or [""]
        if self.kind == "item":
            marker = markdown.marker_of(first)
            pad = " " * (markdown.indent_of(first) + len(marker) + 1)
            first = first.lstrip()[len(marker) :].lstrip()
            rest = [line.removeprefix(pad) for line in rest]
        return repair_stray_bytes("\n".join([first, *rest]).strip())

    @property
    def cites(self) -> list[str]:
        return metadata.cites_of(self.fields)


def _format_version(lines: list[str]) -> object:
    for line in lines:
        if line.startswith("<!--") and "format" in (fields := metadata.split(line)[1] or {}):
            return formats.parse_version(fields["format"])
    return formats.MEMORY_FILE.unversioned


def _normalized_text(entry: Entry) -> str:
    lines = [line.lstrip().removeprefix(markdown.marker_of(line)) for line in entry.lines]
    return "".join(
        normalize_unicode(repair_stray_bytes("".join(lines)))
        .translate(_IGNORED_PUNCTUATION)
        .split()
    )


class Document:
    def __init__(self, tier: tiers.Tier, text: str) -> None:
        self.tier = tier
        self.lines = markdown.lines_of(text)
        self.newline = newline_of(text)
        self.format = _format_version(self.lines)
        if not self.is_newer:
            self.lines = formats.MEMORY_FILE.migrate(self.lines, self.format, "A memory file")
        self.sections = [Section("", False, 0, 0)]
        # Without a Last Updated section, a labelled line under the title gives the time.
        self._stamp_section = self.sections[0]
        self.stamp_line: int | None = None
        for block in markdown.blocks_of(self.lines):
            self._add_block(block)
        for section in self.sections:
            section.entries = [Entry(section, b, self.lines) for b in self._entry_blocks(section)]
        self.entries = [entry for section in self.sections for entry in section.entries]
        self._assign_ids()

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @property
    def updated(self) -> float | None:
        """The time under Last Updated, if there is one."""
        at = self.stamp_line
        found = None if at is None else clock.find_date(self.lines[at].strip())
        return found[0] if found else None

    @property
    def is_newer(self) -> bool:
        return formats.MEMORY_FILE.is_newer(self.format)

    def section(self, name: str) -> Section | None:
        wanted = tiers.key(name)
        return next((s for s in self.sections[1:] if s.key == wanted), None)

    def has_conflict(self) -> bool:
        markers = ("<<<<<<< ", ">>>>>>> ")
        return all(any(line.startswith(marker) for line in self.lines) for marker in markers)

    def _add_block(self, block: markdown.Block) -> None:
        current = self.sections[-1]
        if block.kind == "heading":
            name = tiers.section_named(block.title)
            known = name in (tiers.LAST_UPDATED, *self.tier.sections)
            if not known and self._is_stamp(block):
                self.stamp_line = block.start
                self._start_section(Section(tiers.LAST_UPDATED, True, block.start, block.end))
                return
            if block.level == 1 and not known and current.end == 0:
                current.end = block.end  # This heading is the document's title.
                return
            exact = known and tiers.key(block.title) == tiers.key(name or "")
            if block.level <= 2 or exact or (known and name in tiers.SUBSECTIONS):
                title = name if name and known else repair_stray_bytes(block.title)
                self._start_section(Section(title, known, block.start, block.end))
                return
        current.blocks.append(block)

    def _start_section(self, section: Section) -> None:
        self.sections.append(section)
        if section.name == tiers.LAST_UPDATED and not self._stamp_section.name:
            self._stamp_section = section

    def _is_stamp(self, heading: markdown.Block) -> bool:
        """Whether a heading has the form `## Last Updated: 2026-05-06`."""
        labelled = timestamps.has_updated_label(heading.title) and heading.end == heading.start + 1
        return labelled and not self._stamp_section.name and bool(clock.find_date(heading.title))

    def _without_stamp(self, section: Section, block: markdown.Block) -> list[markdown.Block]:
        """Split a block around the Last Updated line, and record where that line is."""
        wanted = self.stamp_line is None and section is self._stamp_section
        if not wanted or block.kind not in ("paragraph", "item"):
            return [block]
        for index in range(block.start, block.end):
            line = self.lines[index]
            if section.name:
                is_stamp = index == block.start and not line.startswith("|")
            else:
                is_stamp = timestamps.has_updated_label(line)
            if is_stamp and (block.kind == "paragraph" or block.end == block.start + 1):
                self.stamp_line = index
                spans = ((block.start, index), (index + 1, block.end))
                return [markdown.Block(block.kind, a, b) for a, b in spans if a < b]
        return [block]

    def _entry_blocks(self, section: Section) -> list[markdown.Block]:
        groups: list[list[markdown.Block]] = [[]]
        for whole in section.blocks:
            for block in self._without_stamp(section, whole):
                group = groups[-1]
                in_block = group and group[0].kind == "heading"
                if block.kind == "heading" and not (in_block and block.level > group[0].level):
                    groups.append([block])
                elif block.kind not in ("rule", "comment"):
                    group.append(block)
        blocks = groups[0]
        for group in groups[1:]:
            start, end, title = group[0].start, group[-1].end, group[0].title
            if any(metadata.split(line)[1] for line in self.lines[start:end]):
                # A person has put a heading over entries that tools wrote.
                under = [block for block in group if block.kind != "heading"]
                blocks += [markdown.Block(b.kind, b.start, b.end, title=title) for b in under]
            else:
                blocks.append(markdown.Block("heading", start, end, title=title))
        return blocks

    def _assign_ids(self) -> None:
        """Assign unique ids. Stored ids go first, so that a derived id never displaces one."""
        taken: set[str] = set()
        repeats: dict[str, int] = {}
        for entry in sorted(self.entries, key=lambda entry: not entry.fields.get("id")):
            name = entry.id = entry.fields.get("id") or id_of(
                self.tier.name, entry.section.key, _normalized_text(entry)
            )
            while entry.id in taken:
                repeats[name] = repeats.get(name, 0) + 1
                entry.id = id_of(name, str(repeats[name]))
            taken.add(entry.id)
