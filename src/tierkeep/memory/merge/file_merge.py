"""Three-way merge of any memory file: a tier by entry, a log by line, the task list by field."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection
from difflib import SequenceMatcher
from typing import Any

from tierkeep.memory import conflicts, events, file_names, markdown, records, similarity, tiers
from tierkeep.memory.merge import tier_merge
from tierkeep.policy import claimed_files
from tierkeep.workspace import formats, text_files

CONFLICT = conflicts.OPENING
# The task list is merged without validation, so that fields of a newer release survive.
_JsonObject = dict[str, Any]


def _merge_fields(base: _JsonObject, older: _JsonObject, newer: _JsonObject) -> _JsonObject:
    """Keep each side's changes. If both changed a field the newer wins, but notes are joined."""
    merged = {}
    for key in {**older, **newer}:
        was, old, new = base.get(key), older.get(key), newer.get(key)
        value = old if new == was else new
        if key == "notes" and old and new and old not in (was, new) and new != was:
            value = f"{old}\n{new}"
        if value is not None:
            merged[key] = value
    return merged


def _tasks_by_id(task_list: _JsonObject) -> dict[str, _JsonObject]:
    found: dict[str, _JsonObject] = {}
    for task in task_list.get("tasks", []):
        key = task.get("id") or task["title"]
        while key in found:
            key += "+"
        found[key] = task
    return found


def _merge_tasks(base: _JsonObject, ours: _JsonObject, theirs: _JsonObject) -> list[_JsonObject]:
    was, mine, other = map(_tasks_by_id, (base, ours, theirs))
    merged: list[_JsonObject] = []
    added: dict[str, _JsonObject] = {}
    for key in {**other, **mine}:
        sides = [side[key] for side in (other, mine) if key in side]
        if len(sides) == 2:
            older, newer = sorted(sides, key=lambda task: task.get("updated", ""))
            merged.append(_merge_fields(was.get(key, {}), older, newer))
        elif sides[0] != was.get(key):  # Otherwise the other side removed it.
            task, title = sides[0], similarity.normalize(sides[0]["title"])
            is_new = key not in was and task.get("status") not in ("done", "dropped")
            if is_new and key in mine and title in added:
                added[title].update(_merge_fields({}, task, added[title]))
                continue
            merged.append(task)
            if is_new and key in other:
                added[title] = task
    return merged


def _merge_task_list(base: str, ours: str, theirs: str) -> str:
    """Merge by task id. If a side is not a readable task list, write conflict markers."""
    try:
        sides = [json.loads(text or "{}") for text in (base, ours, theirs)]
        was, mine, other = map(formats.TASK_LIST.upgrade_or_none, sides)
        if mine is None or other is None:
            return conflicts.with_markers(ours, theirs)
        was = was or sides[0]
        task_list = {**_merge_fields(was, other, mine), "tasks": _merge_tasks(was, mine, other)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return conflicts.with_markers(ours, theirs)
    text = json.dumps(task_list, indent=2, ensure_ascii=False) + "\n"
    return text.replace("\n", text_files.newline_of(theirs))


def _line_edits(base: list[str], side: list[str]) -> tuple[list[str], list[str]]:
    """Return what a side inserted before each line of the base, and what each line became."""
    before, became = [""] * (len(base) + 1), [*base, ""]
    for opcode, start, end, first, last in SequenceMatcher(None, base, side, False).get_opcodes():
        if opcode != "equal":
            new, count = side[first:last], end - start
            became[start:end] = (new + [""] * count)[:count]
            before[end] += "".join(new[count:])
    return before, became


def _merge_lines(base: str, ours: str, theirs: str) -> str:
    """Merge by line. Unlike git, accept changes to adjacent lines, such as two ticked boxes."""
    was, mine, other = (
        [line.rstrip("\r\n") + "\n" for line in markdown.lines_of(text)]
        for text in (base, ours, theirs)
    )
    merged = []
    for line, our_insert, our_line, their_insert, their_line in zip(
        [*was, ""], *_line_edits(was, mine), *_line_edits(was, other), strict=True
    ):
        merged.append(our_insert if our_insert.startswith(their_insert) else their_insert)
        if not (our_insert.startswith(their_insert) or their_insert.startswith(our_insert)):
            merged.append(our_insert)
        if our_line in (line, their_line):
            merged.append(their_line)
        else:
            merged.append(
                our_line if their_line == line else conflicts.with_markers(our_line, their_line)
            )
    return "".join(merged).replace("\n", text_files.newline_of(theirs))


def _merge_pieces(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """Return their lines or records, then the ones we added. One that both added appears once."""
    was, mine, other = (Counter(piece.strip() for piece in side) for side in (base, ours, theirs))
    removed, new = (was - mine) - (was - other), (mine - was) - (other - was)
    merged = []
    for piece in theirs:
        removed[piece.strip()] -= 1
        if removed[piece.strip()] < 0:
            merged.append(piece)
    for piece in ours:
        new[piece.strip()] -= 1
        if new[piece.strip()] >= 0:
            merged.append(piece)
    return merged


def _merge_log(*versions: str, by_record: bool = False) -> str:
    newline = text_files.newline_of(versions[-1])
    if not by_record:
        sides = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in versions)
        return "".join(line + newline for line in _merge_pieces(*sides) if line)
    pieces = _merge_pieces(*map(records.split_raw, versions))
    return ("\n\n".join(p.strip("\n") for p in pieces if p.strip()) + "\n").replace("\n", newline)


def tier_of(name: str) -> tiers.Tier | None:
    folder, _, file = name.lower().rpartition("/")
    if file in (file_names.PROJECT.lower(), file_names.USER.lower()):
        return tiers.LONG_TERM
    found = next((tier for tier in tiers.TIERS.values() if tier.file == file), None)
    return None if folder.endswith("/archive") else found


def removed_entries(
    name: str, base: bytes | None, ours: bytes | None, past: Callable[[], list[str]]
) -> set[str]:
    """Return the value for `merge`'s parameter `removed`. It is empty except for a tier."""
    tier = tier_of(name)
    return tier_merge.removed_fingerprints(tier, base, ours, past) if tier else set()


def merge(
    name: str,
    base: bytes | None,
    ours: bytes | None,
    theirs: bytes | None,
    removed: Collection[str] = (),
    *,
    marking: bool = False,
) -> bytes | None:
    """Merge three versions of a file. None means that there is no file.

    Entries in `removed` stay out, even if `base` does not have them. If both sides changed an
    entry, both versions are kept, between conflict markers if `marking`.
    """
    if ours == theirs or (theirs == base and not removed):
        return ours
    if ours == base and not removed:
        return theirs
    if ours is None or theirs is None:
        return theirs if ours is None else ours
    try:
        if tier := tier_of(name):
            text = tier_merge.merge(tier, (base, ours, theirs), removed, marking)
        elif (file := name.rpartition("/")[2]) in (claimed_files.TASKS, *claimed_files.TEAM_FILES):
            merge_text = _merge_task_list if file == claimed_files.TASKS else _merge_lines
            text = merge_text(*(text_files.decode(data or b"")[0] for data in (base, ours, theirs)))
        else:
            by_record = not name.lower().endswith(f"/{events.FILE}")
            text = _merge_log(
                *map(conflicts.strip_markers, (base, ours, theirs)), by_record=by_record
            )
        encoding = text_files.decode(theirs)[1]
    except ValueError:  # A version is not text, so keep every line for a person to sort out.
        versions = ((data or b"").decode("latin-1") for data in (base, ours, theirs))
        return _merge_log(*versions).encode("latin-1")
    if encoding.round_trips(text):
        return encoding.encode(text)
    return text_files.repair_stray_bytes(text).encode()
