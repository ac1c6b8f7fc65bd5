"""A team note, and the Markdown file that holds it."""

from __future__ import annotations

from tierkeep.memory import command_lessons, entry_text, markdown, metadata, similarity, tiers
from tierkeep.memory.document import Document
from tierkeep.policy.model import NOTES
from tierkeep.workspace import formats, front_matter, text_files
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.memory.document import Entry

MAX_BYTES = 50_000
# The section of a file that a person wrote without naming one.
UNSORTED = "Notes"
SHARED_SECTIONS = (tiers.FACTS, tiers.RULES, *tiers.LONG_TERM.sections[:3])
# These fields describe an entry's life in one clone's tiers.
_LOCAL_FIELDS = ("n", "run", "auto", "times", "since", "branch", "raised", "told", metadata.PRIVATE)
# Prettier would otherwise turn __init__.py into **init**.py.
_UNFORMATTED = "<!-- prettier-ignore -->"
_SLUG_LENGTH = 48


class Note:
    """`fields` are those of an entry's comment. `agent` is the one in whose folder it lies."""

    def __init__(
        self,
        path: str,
        agent: str,
        section: str,
        text: str,
        fields: dict[str, str],
        digest: str = "",
    ) -> None:
        """`digest` is the note's `wording`, if that is known."""
        self._digest = digest
        self.path = path
        self.agent = agent
        self.section = section
        self.text = text
        self.fields = fields
        self.id = fields["id"]
        # Project Facts belong to all agents, so they have no owner.
        self.owner = "" if section == tiers.FACTS else agent

    @property
    def key(self) -> tuple[str, str]:
        return self.owner, self.id

    @property
    def version(self) -> str:
        """A digest of what the note says. Confirming it, which renews checksums, keeps this."""
        lesson = filter(None, command_lessons.of(self.fields))
        return id_of(self.section, self.text, self.fields.get("cites", ""), *lesson)

    @property
    def wording(self) -> str:
        self._digest = self._digest or wording(self.text)
        return self._digest

    def row(self) -> tuple[str, str, str, str, dict[str, str], str]:
        """The constructor's arguments, for storing."""
        return self.path, self.agent, self.section, self.text, self.fields, self.wording

    def render(self) -> bytes:
        item = entry_text.item_lines(self.text, "-", self.fields)
        return "\n".join([f"# {self.section}", "", _UNFORMATTED, *item, ""]).encode()


def is_durable(entry: Entry) -> bool:
    """Whether an entry is of a kind that the team is offered."""
    from tierkeep.memory import expiry

    is_passing = "expires" in entry.fields or "noted" in entry.fields or expiry.is_done(entry)
    return entry.section.name in SHARED_SECTIONS and not is_passing


def text_of(entry: Entry) -> str:
    """An entry's text without a pattern's tally, which changes at every confirmation."""
    claim, found, tally = entry.text.rpartition("(first seen ")
    is_tallied = found and tally.endswith(" times)") and len(tally) < 45
    return entry_text.clean(claim.rstrip() if is_tallied else entry.text)


def slug(text: str) -> str:
    import unicodedata

    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    # A text in another script keeps its own letters, which take up to four bytes each.
    source, room = (plain, _SLUG_LENGTH) if len(plain) > len(text) // 2 else (text, 20)
    words = "".join([c if c.isalnum() else " " for c in source.lower().replace("'", "")]).split()
    name = "-".join(words)
    return (name[: room + 1].rpartition("-")[0] or name[:room]) if len(name) > room else name


def from_entry(root: str, agent: str, entry: Entry) -> Note:
    text = text_of(entry)
    fields = {name: value for name, value in entry.fields.items() if name not in _LOCAL_FIELDS}
    suffix = entry.id if entry.id.isalnum() and len(entry.id) < 20 else id_of(entry.id)
    path = f"{root}/{agent}/{NOTES}/{slug(text) or 'note'}-{suffix}.md"
    return Note(path, agent, entry.section.name, text, {**fields, "id": entry.id})


def _section_named(title: str) -> str | None:
    names = {tiers.key(name): name for name in (tiers.FACTS, UNSORTED)}
    return names.get(tiers.key(title)) or tiers.section_named(title)


def parse(path: str, agent: str, data: bytes) -> Note | None:
    """Read any Markdown as one note, or return None if it is empty.

    Raises ValueError, with the cause, if it cannot be used.
    """
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
    body = front_matter.split(text_files.repair_stray_bytes(text_files.decode(data)[0]))[1]
    lines = [line for line in body.strip().split("\n") if line.strip() != _UNFORMATTED]
    section = UNSORTED
    if lines and markdown.heading_level(lines[0]):
        title = lines[0].strip().strip("#").strip()
        if named := _section_named(title):
            section, lines = named if named in SHARED_SECTIONS else UNSORTED, lines[1:]
        else:
            lines[0] = title
    document = Document(tiers.LONG_TERM, "\n".join(lines) + "\n")
    fields = next((found for _, found in map(metadata.split, lines) if found), {})
    if formats.NOTE.is_newer(formats.parse_version(fields.get("format", "1"))):
        raise ValueError("it is in a newer format")
    is_list = bool(
        document.entries and markdown.marker_of(document.lines[document.entries[0].start])
    )
    if len(document.sections) == 1 and (is_list or len(document.entries) == 1):
        text = "\n\n".join([entry.text for entry in document.entries])
    else:
        text = "\n".join([metadata.split(line)[0] for line in lines])
    if not text.strip():
        return None
    fields["id"] = fields.get("id") or id_of(agent, path.rpartition(f"/{NOTES}/")[2])
    return Note(path, agent, section, entry_text.clean(text), fields)


def wording(text: str) -> str:
    """A digest that two texts share if they differ only in case, punctuation and word endings."""
    return id_of(*similarity.stems(text) or [text])


def as_document(notes: Iterable[Note]) -> Document:
    """Present notes as a tier, in which each is an entry under its section."""
    sections: dict[str, list[str]] = {}
    for note in notes:
        lines = sections.setdefault(note.section, [f"## {note.section}", ""])
        lines += entry_text.item_lines(note.text, "-", note.fields)
    return Document(tiers.LONG_TERM, "\n".join(["\n".join([*s, ""]) for s in sections.values()]))
