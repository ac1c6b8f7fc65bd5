"""Working out what a file becomes when one write is taken back and all later ones stay."""

from __future__ import annotations

from collections import Counter

from tierkeep.memory import edits, markdown, records, tiers
from tierkeep.memory.document import Document, Entry
from tierkeep.memory.history import Versions
from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal, newer_format
from tierkeep.workspace.text.sanitizer import one_line


def _text(data: bytes | None) -> str:
    return text_files.decode(data or b"")[0]


def _tier_of(path: str) -> tiers.Tier:
    """Any other Markdown is read as MEMORY.md is."""
    return tiers.TIERS.get(path.rpartition("/")[2].removesuffix(".md"), tiers.LONG_TERM)


def _by_id(document: Document) -> dict[str, Entry]:
    return {entry.id: entry for entry in document.entries}


def _state(entry: Entry | None) -> object:
    return entry and (entry.section.key, entry.text, entry.fields)


def _entries(path: str, before: str, after: str, current: str) -> str:
    old, new, document = (Document(_tier_of(path), text) for text in (before, after, current))
    if document.is_newer:
        raise newer_format(path, document.format)
    if document.has_conflict():
        raise Refusal(f"{path} holds a merge conflict. Resolve it first.")
    was, became, now = _by_id(old), _by_id(new), _by_id(document)
    touched = [key for key in {**was, **became} if _state(was.get(key)) != _state(became.get(key))]
    for key in touched:
        wordings = [side[key].text for side in (was, became) if key in side]
        if key in now and key in became and now[key].text not in wordings:
            raise Refusal(
                f"Entry {one_line(key, 40)} of {path} has been changed since. Undo that write "
                "first, or edit the entry by hand."
            )
    added = [now[key] for key in touched if key in now and key not in was]
    document = edits.rewrite(document, added, [])
    for key in [key for key in touched if key in was]:
        entry, present = was[key], _by_id(document).get(key)
        if present is None and key not in became:
            document = edits.restore(document, old, entry)
        elif present and key in became and present.section.key == entry.section.key:
            document = edits.revert(document, present, old, entry)
        elif present and key in became:
            document = edits.restore(edits.rewrite(document, [present], []), old, entry)
    return document.text


def _pieces(before: list[str], after: list[str], current: list[str]) -> list[str]:
    """Take out the pieces that were added, and put back those that went, each where it stood."""
    was, became, now = (Counter(map(str.strip, side)) for side in (before, after, current))
    added, missing = (became - was) & (now - was), (was - became) & (was - now)
    following: dict[str | None, list[str]] = {}
    anchor = None
    for piece in before:
        if missing[piece.strip()] > 0:
            missing[piece.strip()] -= 1
            following.setdefault(anchor, []).append(piece)
        elif now[piece.strip()] and piece.strip():
            anchor = piece.strip()
    kept = []
    for piece in reversed(current):
        added[piece.strip()] -= 1
        kept += [piece] * (added[piece.strip()] < 0)
    merged = following.pop(None, [])
    for piece in reversed(kept):
        merged += [piece, *following.pop(piece.strip(), [])]
    return merged


def _log(*versions: str) -> str:
    newline = text_files.newline_of(versions[-1])
    lines = _pieces(*[markdown.lines_of(text) for text in versions])
    return "".join([line.rstrip("\r\n") + newline for line in lines])


def _records(*versions: str) -> str:
    cut = (
        t.replace("\r\n", "\n").replace(records.OPENING, "\0" + records.OPENING) for t in versions
    )
    pieces = _pieces(*[[piece for piece in text.split("\0") if piece.strip()] for text in cut])
    text = "\n".join([piece.strip("\n") + "\n" for piece in pieces])
    return text.replace("\n", text_files.newline_of(versions[-1]))


def is_records(data: bytes | None) -> bool:
    return (data or b"")[:100].lstrip().startswith(records.OPENING.encode())


def reverted(versions: Versions, current: bytes | None) -> bytes | None:
    """None stands for no file."""
    path, before, after = versions.path, versions.before, versions.after
    if not versions.appended and current in (before, after):
        return before
    if current is None:
        if versions.appended or before is None:
            return None
        raise Refusal(f"{path} has been removed since. Bring it back with git first.")
    try:
        text, encoding = text_files.decode(current)
        # What was appended has no mark of its own to tell its encoding by.
        added = (after or b"").decode(encoding.name, "surrogateescape") if versions.appended else ""
        texts = (_text(before), added or _text(after), text)
    except ValueError as error:
        raise Refusal(f"{path} has been changed since, and {error}.") from None
    if is_records(after) or is_records(before):
        if not (text := _records(*texts)):
            return None
    elif versions.appended or path.endswith(".log"):
        text = _log(*texts)
    elif path.endswith(".md") and not path.startswith(".github/"):
        text = _entries(path, *texts)
    else:
        raise Refusal(f"{path} has been changed since. Undo that first, or edit it by hand.")
    return (
        encoding.encode(text)
        if encoding.round_trips(text)
        else text_files.repair_stray_bytes(text).encode()
    )


def displaced(path: str, current: bytes | None, new: bytes | None) -> list[records.Archived]:
    """The entries of a tier that an undo takes out or rewords."""
    tier = _tier_of(path)
    try:
        now, then = (_by_id(Document(tier, _text(data))) for data in (current, new))
    except ValueError:
        return []
    return [
        records.Archived("replaced" if key in then else "removed", tier.name, entry)
        for key, entry in now.items()
        if key not in then or then[key].text != entry.text
    ]
