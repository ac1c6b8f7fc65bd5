"""Parses a memory file into searchable items: entries, log lines and records."""

from __future__ import annotations

from tierkeep.memory import command_lessons, file_names, metadata, records, store, tiers
from tierkeep.memory.document import Document
from tierkeep.memory.search import paths
from tierkeep.workspace import clock
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.text_files import decode, repair_stray_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.memory.notes.note import Note

    # An item has `id` and `text`, and whichever of _RECORD_KEYS, `tier`, `scope` and `comment`
    # apply. `noted` is when it was first written, if `at` is some other time.
    Item = dict[str, str]

_UNKNOWN = "unknown"
MAX_BYTES = 20_000_000
_RECORD_KEYS = (
    "id", "at", "agent", "kind", "role", "stage", "subtask", "section", "entry", "supersedes",
    "tags", "workflow", "host",
)  # fmt: skip


def _from_fields(fields: dict[str, str]) -> Item:
    """The parts of an item that come from its entry's comment."""
    if not any(name in fields for name in ("cites", "avoid", "expires", metadata.PRIVATE)):
        return {}
    return {
        "cites": " ".join(metadata.cites_of(fields)),
        "commands": " ".join(command_lessons.of(fields)).strip(),
        "comment": metadata.write(fields),
    }


def _entries(text: str, tier: str, owner: str) -> Iterator[Item]:
    if max(text.count("\n"), text.count("\r")) > store.MAX_TIER_LINES:
        raise ValueError(f"it has more than {store.MAX_TIER_LINES:,} lines")
    for entry in Document(tiers.TIERS.get(tier, tiers.LONG_TERM), text).entries:
        at = entry.fields.get("at", "")
        if not at and (found := clock.find_date(entry.text[:200])):
            at = clock.day(found[0])
        yield {
            "id": entry.id,
            "text": entry.text,
            "agent": owner,
            "kind": "entry",
            "at": at,
            "noted": entry.fields.get("noted", "" if "at" in entry.fields else _UNKNOWN),
            "section": entry.section.name,
            **_from_fields(entry.fields),
        }


def from_note(note: Note) -> Item:
    item = {
        "tier": paths.NOTES,
        "id": note.id,
        "text": note.text,
        "agent": note.owner,
        "kind": "note",
        "at": note.fields.get("at", ""),
        "section": note.section,
        **_from_fields(note.fields),
    }
    return {key: value for key, value in item.items() if value}


def _events(text: str, owner: str) -> Iterator[Item]:
    for line in repair_stray_bytes(text).splitlines():
        stamp, bracket, rest = line.partition("] ")
        at, body = (stamp[1:], rest) if bracket and stamp[1:5].isdecimal() else ("", line)
        if body.strip() and not body.startswith("create: memory began"):
            yield {
                "id": id_of(owner, line),
                "text": body,
                "agent": owner,
                "kind": "event",
                "at": at,
            }


def _records(data: bytes, tier: str, path: str) -> Iterator[Item]:
    owner, name = path.split("/")[:2]
    for record in records.parse(data):
        item = {key: record.facts[key] for key in _RECORD_KEYS if key in record.facts}
        item.setdefault("id", id_of(path, record.body))
        item["text"] = record.body
        if tier == paths.ARCHIVE:
            item["agent"] = owner
            lines = [metadata.split(line) for line in record.body.split("\n")]
            item["text"] = "\n".join([text for text, _ in lines]).strip().removeprefix("- ")
            own = next((fields for _, fields in lines if fields), {})
            item |= _from_fields(own)
            # The record's `at` is when it was archived, not when it was learned.
            if "entry" in item:
                item["noted"] = own.get("noted") or own.get("at", _UNKNOWN)
                item["archived"] = item.get("at", "")
                item["at"] = own.get("at", item["archived"])
        elif owner == file_names.SCOPES:
            item["scope"] = name
        elif owner == file_names.WORKFLOWS:
            item.setdefault("workflow", name)
        yield item


def parse_file(path: str, tier: str, data: bytes) -> list[Item]:
    """`path` is below the memory root. Raises ValueError, with the reason, if it cannot be read."""
    owner = path.rpartition("/")[0]
    if tier in (*paths.RECORDS, paths.SESSIONS):
        found = _records(data, tier, path)
    elif tier == paths.EVENTS:
        found = _events(decode(data)[0], owner)
    elif len(data) > store.MAX_TIER_BYTES:
        raise ValueError(f"it is larger than {store.MAX_TIER_BYTES:,} bytes")
    else:
        found = _entries(decode(data)[0], tier, owner)
    return [{"tier": tier, **{k: v for k, v in item.items() if v or k == "text"}} for item in found]
