"""Merging two versions of a memory file: tiers by entry, logs by line and records whole."""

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
_Fields = dict[str, Any]


def _merge_fields(base: _Fields, older: _Fields, newer: _Fields) -> _Fields:
    """Each side's changes. Where both changed a field, the newer wins, and notes are joined."""
    found = {}
    for key in {**older, **newer}:
        was, old, new = base.get(key), older.get(key), newer.get(key)
        value = old if new == was else new
        if key == "notes" and old and new and old not in (was, new) and new != was:
            value = f"{old}\n{new}"
        if value is not None:
            found[key] = value
    return found


def _tasks_by_id(whole: _Fields) -> dict[str, _Fields]:
    found: dict[str, _Fields] = {}
    for task in whole.get("tasks", []):
        key = task.get("id") or task["title"]
        while key in found:
            key += "+"
        found[key] = task
    return found


def _merge_tasks(base: _Fields, ours: _Fields, theirs: _Fields) -> list[_Fields]:
    was, mine, other = map(_tasks_by_id, (base, ours, theirs))
    found: list[_Fields] = []
    added: dict[str, _Fields] = {}
    for key in {**other, **mine}:
        sides = [side[key] for side in (other, mine) if key in side]
        if len(sides) == 2:
            older, newer = sorted(sides, key=lambda task: task.get("updated", ""))
            found.append(_merge_fields(was.get(key, {}), older, newer))
        elif sides[0] != was.get(key):  # else the other side removed it
            task, title = sides[0], similarity.normalize(sides[0]["title"])
            is_new = key not in was and task.get("status") not in ("done", "dropped")
            if is_new and key in mine and title in added:
                added[title].update(_merge_fields({}, task, added[title]))
                continue
            found.append(task)
            if is_new and key in other:
                added[title] = task
    return found


def _merge_task_list(base: str, ours: str, theirs: str) -> str:
    """A side that is no task list of this format is left to a person."""
    try:
        sides = [json.loads(text or "{}") for text in (base, ours, theirs)]
        was, mine, other = map(formats.TASK_LIST.upgrade_or_none, sides)
        if mine is None or other is None:
            return conflicts.marked(ours, theirs)
        was = was or sides[0]
        whole = {**_merge_fields(was, other, mine), "tasks": _merge_tasks(was, mine, other)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return conflicts.marked(ours, theirs)
    text = json.dumps(whole, indent=2, ensure_ascii=False) + "\n"
    return text.replace("\n", text_files.newline_of(theirs))


def _line_edits(base: list[str], side: list[str]) -> tuple[list[str], list[str]]:
    """What a side put before each line of the base, and what it made of that line."""
    before, became = [""] * (len(base) + 1), [*base, ""]
    for how, start, end, first, last in SequenceMatcher(None, base, side, False).get_opcodes():
        if how != "equal":
            new, count = side[first:last], end - start
            became[start:end] = (new + [""] * count)[:count]
            before[end] += "".join(new[count:])
    return before, became


def _merge_lines(base: str, ours: str, theirs: str) -> str:
    """Unlike git's own merge, this takes changes to lines that touch, such as two ticks."""
    was, mine, other = (
        [line.rstrip("\r\n") + "\n" for line in markdown.lines_of(text)]
        for text in (base, ours, theirs)
    )
    found = []
    for line, we_add, we_say, they_add, they_say in zip(
        [*was, ""], *_line_edits(was, mine), *_line_edits(was, other), strict=True
    ):
        found.append(we_add if we_add.startswith(they_add) else they_add)
        if not (we_add.startswith(they_add) or they_add.startswith(we_add)):
            found.append(we_add)
        if we_say in (line, they_say):
            found.append(they_say)
        else:
            found.append(we_say if they_say == line else conflicts.marked(we_say, they_say))
    return "".join(found).replace("\n", text_files.newline_of(theirs))


def _merge_pieces(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """Theirs, then what we added. What both sides added is one thing."""
    was, mine, other = (Counter(piece.strip() for piece in side) for side in (base, ours, theirs))
    removed, new = (was - mine) - (was - other), (mine - was) - (other - was)
    merged = []
    for piece in theirs:
        removed[piece.strip()] -= 1
        merged += [piece] * (removed[piece.strip()] < 0)
    for piece in ours:
        new[piece.strip()] -= 1
        merged += [piece] * (new[piece.strip()] >= 0)
    return merged


def _merge_log(*versions: str, by_record: bool = False) -> str:
    newline = text_files.newline_of(versions[-1])
    if not by_record:
        sides = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in versions)
        return "".join(line + newline for line in _merge_pieces(*sides) if line)
    cut = (
        t.replace("\r\n", "\n").replace(records.OPENING, "\0" + records.OPENING) for t in versions
    )
    pieces = _merge_pieces(*(text.split("\0") for text in cut))
    return ("\n\n".join(p.strip("\n") for p in pieces if p.strip()) + "\n").replace("\n", newline)


def tier_of(name: str) -> tiers.Tier | None:
    folder, _, file = name.lower().rpartition("/")
    if file == file_names.PROJECT.lower():
        return tiers.LONG_TERM
    found = next((tier for tier in tiers.TIERS.values() if tier.file == file), None)
    return None if folder.endswith("/archive") else found


def removed_entries(
    name: str, base: bytes | None, ours: bytes | None, past: Callable[[], list[str]]
) -> set[str]:
    """What to give `merge` as `gone`. Only a tier has any."""
    tier = tier_of(name)
    return tier_merge.taken_out(tier, base, ours, past) if tier else set()


def merge(
    name: str,
    base: bytes | None,
    ours: bytes | None,
    theirs: bytes | None,
    gone: Collection[str] = (),
    *,
    marking: bool = False,
) -> bytes | None:
    """None stands for no file. Entries in `gone` stay out, though `base` does not have them.

    Of an entry that both sides changed, both versions stay: between conflict markers if `marking`.
    """
    if ours == theirs or (theirs == base and not gone):
        return ours
    if ours == base and not gone:
        return theirs
    if ours is None or theirs is None:
        return theirs if ours is None else ours
    try:
        if tier := tier_of(name):
            text = tier_merge.merge(tier, (base, ours, theirs), gone, marking)
        elif (file := name.rpartition("/")[2]) in (claimed_files.TASKS, *claimed_files.TEAM_FILES):
            how = _merge_task_list if file == claimed_files.TASKS else _merge_lines
            text = how(*(text_files.decode(data or b"")[0] for data in (base, ours, theirs)))
        else:
            by_record = not name.lower().endswith(f"/{events.FILE}")
            text = _merge_log(*map(conflicts.unmarked, (base, ours, theirs)), by_record=by_record)
        encoding = text_files.decode(theirs)[1]
    except ValueError:  # a version is not text, and only a person can tell what it was meant to be
        versions = ((data or b"").decode("latin-1") for data in (base, ours, theirs))
        return _merge_log(*versions).encode("latin-1")
    return (
        encoding.encode(text)
        if encoding.round_trips(text)
        else text_files.repair_stray_bytes(text).encode()
    )
