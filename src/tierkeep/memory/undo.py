"""Undoes one journalled write while keeping all later ones. The undo is itself a write."""

from __future__ import annotations

import os
from collections import Counter

from tierkeep.memory import (
    edits,
    file_names,
    history,
    markdown,
    outside_edits,
    records,
    runs,
    tiers,
)
from tierkeep.memory.document import Document, Entry
from tierkeep.memory.history import FileVersions
from tierkeep.memory.notes import queue
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, text_files
from tierkeep.workspace.errors import Refusal, newer_format
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo, relative_to
from tierkeep.workspace.text.sanitizer import one_line

_TIER_FILES = {tier.file: tier for tier in tiers.TIERS.values()}


def _decode(data: bytes | None) -> str:
    return text_files.decode(data or b"")[0]


def _tier_of(path: str) -> tiers.Tier:
    """Any other Markdown file is parsed like long-term memory, as MEMORY.md is."""
    return tiers.TIERS.get(path.rpartition("/")[2].removesuffix(".md"), tiers.LONG_TERM)


def _by_id(document: Document) -> dict[str, Entry]:
    return {entry.id: entry for entry in document.entries}


def _entry_state(entry: Entry | None) -> object:
    return entry and (entry.section.key, entry.text, entry.fields)


def _revert_entries(path: str, before: str, after: str, current: str) -> str:
    old, new, document = (Document(_tier_of(path), text) for text in (before, after, current))
    if document.is_newer:
        raise newer_format(path, document.format)
    if document.has_conflict():
        raise Refusal(f"{path} holds a merge conflict. Resolve it first.")
    was, became, now = _by_id(old), _by_id(new), _by_id(document)
    touched = [
        key
        for key in {**was, **became}
        if _entry_state(was.get(key)) != _entry_state(became.get(key))
    ]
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


def _revert_pieces(before: list[str], after: list[str], current: list[str]) -> list[str]:
    """Remove the lines or records that were added, and restore removed ones in their places."""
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
        if added[piece.strip()] < 0:
            kept.append(piece)
    merged = following.pop(None, [])
    for piece in reversed(kept):
        merged += [piece, *following.pop(piece.strip(), [])]
    return merged


def _revert_log(*versions: str) -> str:
    newline = text_files.newline_of(versions[-1])
    lines = _revert_pieces(*[markdown.lines_of(text) for text in versions])
    return "".join([line.rstrip("\r\n") + newline for line in lines])


def _revert_records(*versions: str) -> str:
    sides = [[piece for piece in records.split_raw(text) if piece.strip()] for text in versions]
    pieces = _revert_pieces(*sides)
    text = "\n".join([piece.strip("\n") + "\n" for piece in pieces])
    return text.replace("\n", text_files.newline_of(versions[-1]))


def _revert_file(versions: FileVersions, current: bytes | None) -> bytes | None:
    """Return a file's contents without one write. None means that there is no file."""
    path, before, after = versions.path, versions.before, versions.after
    if not versions.appended and current in (before, after):
        return before
    if current is None:
        if versions.appended or before is None:
            return None
        raise Refusal(f"{path} has been removed since. Bring it back with git first.")
    try:
        text, encoding = text_files.decode(current)
        # Appended bytes have no byte order mark, so they are decoded like the file.
        added = (after or b"").decode(encoding.name, "surrogateescape") if versions.appended else ""
        texts = (_decode(before), added or _decode(after), text)
    except ValueError as error:
        raise Refusal(f"{path} has been changed since, and {error}.") from None
    if records.is_record_file(after) or records.is_record_file(before):
        if not (text := _revert_records(*texts)):
            return None
    elif versions.appended or path.endswith(".log"):
        text = _revert_log(*texts)
    elif path.endswith(".md") and not path.startswith(".github/"):
        text = _revert_entries(path, *texts)
    else:
        raise Refusal(f"{path} has been changed since. Undo that first, or edit it by hand.")
    if encoding.round_trips(text):
        return encoding.encode(text)
    return text_files.repair_stray_bytes(text).encode()


def _is_permanent(policy: Policy, path: str) -> bool:
    parts = policy.below_root(path)
    is_archive = parts[1:2] == ["archive"] and parts[0] != file_names.SCOPES
    return is_archive and records.FORGOTTEN_SUFFIX not in parts[-1]


def _read_current(repo: Repo, policy: Policy, path: str) -> bytes | None:
    real = os.path.realpath(repo.path(path))
    root = os.path.realpath(repo.path(policy.memory_root))
    if relative_to(real, root if policy.below_root(path) else repo.root) is None:
        raise Refusal(f"{path} is now a link that leads elsewhere.")
    if os.path.exists(real) and not os.path.isfile(real):
        raise Refusal(f"{path} is no longer a file.")
    return files.read(real)


def _undo_writes(repo: Repo, policy: Policy, write: history.JournalWrite) -> list[FileWrite]:
    """Return the writes that undo `write`. The archive is permanent, so it is left alone."""
    changes: list[FileWrite] = []
    for versions in write.versions(repo):
        if _is_permanent(policy, versions.path):
            continue
        if versions.local:
            current = files.read(repo.local_path(versions.local))
        elif policy.is_view(versions.path):
            raise Refusal(f"{versions.path} is now a view of local memory. Edit it by hand.")
        else:
            current = _read_current(repo, policy, versions.path)
        if versions.local.startswith(queue.FOLDER) and current not in (
            versions.before,
            versions.after,
        ):
            continue  # The note has been written out since, so `side_effects` queues its reversal.
        if write.kind == history.CHECKOUT and not policy.below_root(versions.path):
            new = versions.before
        else:
            new = _revert_file(versions, current)
        if new != current:
            changes.append(history.to_file_write(versions.path, current, new, versions.local))
    return changes


def _warnings(policy: Policy, changes: list[FileWrite]) -> list[str]:
    """Warn of oversized tiers. Evicting instead would remove the entries just restored."""
    return [
        f"{change.path} is now over its limit of {policy.limits[tier.name]:,} bytes."
        for change in changes
        if (tier := _TIER_FILES.get(change.path.rpartition("/")[2]))
        and len(change.after) > policy.limits[tier.name]
    ]


def _refresh_last_session(repo: Repo, policy: Policy, changes: list[FileWrite]) -> None:
    """Rewrite last-session.md, so that it does not describe a run that was undone."""
    memory = AgentMemory(repo, policy, agents.DEFAULT)
    for change in changes:
        parts = policy.below_root(change.path)
        if parts[-3:-2] == [file_names.RUNS]:
            folder = "/".join([policy.memory_root, *parts[:-3]])
            derived = repo.path(f"{folder}/{file_names.LAST_SESSION}")
            if os.path.isfile(derived):
                files.remove(derived)
                runs.derive_last_session(memory, folder)


def undo(
    writer: Writer,
    policy: Policy,
    write: history.JournalWrite,
    now: float,
    *,
    by_person: bool = True,
) -> list[str]:
    """Undo all of a write or none of it, and return any warnings.

    Only what a person's undo removes goes to the archive.
    """
    try:
        changes = _undo_writes(writer.repo, policy, write)
    except Refusal as refusal:
        raise Refusal(f"Nothing was undone. {refusal}") from None
    made_on = write.line.get("head")
    if not changes and made_on not in (None, writer.repo.head()):
        branch = str(made_on).removeprefix("ref: refs/heads/")
        raise Refusal(f"Nothing was undone: write {write.id} was made on {branch}, not here.")
    memory, undone = AgentMemory(writer.repo, policy, write.agent), {c.local for c in changes}
    effects = outside_edits.side_effects(memory, changes, now) if by_person else []
    effects = [effect for effect in effects if not effect.local or effect.local not in undone]
    facts = {"undoes": write.id, "agent": write.agent, "by": "person" if by_person else "tool"}
    # It is recorded even if it changes nothing, so that the next undo goes further back.
    writer.commit(history.UNDO, effects + changes, now, **facts)
    _refresh_last_session(writer.repo, policy, changes)
    return _warnings(policy, changes) if changes else ["Nothing of that write was left."]
