"""A tier's text as sections of entries. Every line stays as it was written."""

from __future__ import annotations

from tierkeep.memory import comments, markdown, stamps, tiers
from tierkeep.workspace.decoding import legible, newline_of
from tierkeep.workspace.digests import id_of

FORMAT = 1
MARKER = comments.write({"format": str(FORMAT)})


class Section:
    """`name` is the standard name where the heading has one. The text before any heading is ''."""

    __slots__ = ("blocks", "end", "entries", "known", "name", "start")

    def __init__(self, name: str, known: bool, start: int, end: int) -> None:
        self.name = name
        self.known = known
        self.start = start
        self.end = end  # of its heading
        self.blocks: list[markdown.Block] = []
        self.entries: list[Entry] = []


class Entry:
    """`fields` are those of its comment, still encoded, and empty for a hand-written entry."""

    __slots__ = ("end", "fields", "id", "kind", "lines", "section", "start")

    def __init__(self, section: Section, block: markdown.Block, lines: list[str]) -> None:
        self.section = section
        self.kind = block.kind
        self.start = block.start
        self.end = block.end
        self.id = ""
        self.fields: dict[str, str] = {}
        self.lines: list[str] = []
        for line in lines[block.start : block.end]:
            text, fields = comments.split(line)
            if fields is None or self.kind == "fence":
                self.lines.append(line.rstrip("\r\n"))
                continue
            self.fields = self.fields or fields
            if text.strip():
                self.lines.append(text)

    @property
    def text(self) -> str:
        """What it says, without comment or bullet."""
        first, *rest = self.lines or [""]
        if self.kind == "item":
            marker = markdown.marker_of(first)
            first = first.lstrip()[len(marker) :].lstrip()
            rest = [line.removeprefix(" " * (len(marker) + 1)) for line in rest]
        return legible("\n".join([first, *rest]).strip())

    @property
    def cites(self) -> list[str]:
        return [comments.decode(cite) for cite in self.fields.get("cites", "").split(",") if cite]


class Document:
    __slots__ = ("entries", "format", "lines", "newline", "sections", "stamp_line", "tier")

    def __init__(self, tier: tiers.Tier, text: str) -> None:
        self.tier = tier
        self.lines = markdown.lines_of(text)
        self.newline = newline_of(text)
        self.format = str(FORMAT)
        self.sections = [Section("", False, 0, 0)]
        self.stamp_line: int | None = None
        for block in markdown.blocks_of(self.lines):
            self._place(block)
        for section in self.sections:
            section.entries = [Entry(section, b, self.lines) for b in self._entry_blocks(section)]
        self.entries = [entry for section in self.sections for entry in section.entries]
        self._name_entries()

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def section(self, name: str) -> Section | None:
        wanted = tiers.key(name)
        return next((s for s in self.sections[1:] if tiers.key(s.name) == wanted), None)

    def has_conflict(self) -> bool:
        return all(
            any(line.startswith(mark) for line in self.lines) for mark in ("<<<<<<< ", ">>>>>>> ")
        )

    def _place(self, block: markdown.Block) -> None:
        current = self.sections[-1]
        if block.kind == "heading":
            name = tiers.section_named(block.title)
            known = name in (tiers.LAST_UPDATED, *self.tier.sections)
            if block.level == 1 and not known and current.end == 0:
                current.end = block.end  # the title
                return
            exact = known and tiers.key(block.title) == tiers.key(name or "")
            if block.level <= 2 or exact or (known and name in tiers.SUBSECTIONS):
                title = name if name and known else legible(block.title)
                self.sections.append(Section(title, known, block.start, block.end))
                return
        if block.kind == "comment":
            fields = comments.split(self.lines[block.start])[1] or {}
            self.format = fields.get("format", self.format)
        current.blocks.append(block)

    def _without_stamp(self, section: Section, block: markdown.Block) -> list[markdown.Block]:
        """Take the line that says when the file was updated out of a block."""
        if self.stamp_line is not None or block.kind not in ("paragraph", "item"):
            return [block]
        for index in range(block.start, block.end):
            line = self.lines[index]
            if section.name == tiers.LAST_UPDATED:
                found = index == block.start
            else:
                found = not section.name and stamps.is_labelled(line)
            if found and (block.kind == "paragraph" or block.end == block.start + 1):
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
        found = groups[0]
        for group in groups[1:]:
            start, end = group[0].start, group[-1].end
            if any(comments.OPENING in line for line in self.lines[start:end]):
                # A person has put a heading over entries that tools wrote.
                found += [block for block in group if block.kind != "heading"]
            else:
                found.append(markdown.Block("heading", start, end))
        return found

    def _name_entries(self) -> None:
        seen: dict[str, int] = {}
        for entry in self.entries:
            name = entry.fields.get("id") or id_of(
                self.tier.name, tiers.key(entry.section.name), " ".join(entry.text.split())
            )
            repeats = seen[name] = seen.get(name, -1) + 1
            entry.id = id_of(name, str(repeats)) if repeats else name
