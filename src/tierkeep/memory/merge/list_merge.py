"""Merging the fleet's files: the task list by task and field, a team's files by line."""

from __future__ import annotations

import json
from difflib import SequenceMatcher
from typing import Any

from tierkeep.memory import conflicts, markdown, similarity
from tierkeep.workspace import formats, text_files

_Fields = dict[str, Any]


def _fields(base: _Fields, older: _Fields, newer: _Fields) -> _Fields:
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


def _by_id(whole: _Fields) -> dict[str, _Fields]:
    found: dict[str, _Fields] = {}
    for task in whole.get("tasks", []):
        key = task.get("id") or task["title"]
        while key in found:
            key += "+"
        found[key] = task
    return found


def _tasks(base: _Fields, ours: _Fields, theirs: _Fields) -> list[_Fields]:
    was, mine, other = map(_by_id, (base, ours, theirs))
    found: list[_Fields] = []
    added: dict[str, _Fields] = {}
    for key in {**other, **mine}:
        sides = [side[key] for side in (other, mine) if key in side]
        if len(sides) == 2:
            older, newer = sorted(sides, key=lambda task: task.get("updated", ""))
            found.append(_fields(was.get(key, {}), older, newer))
        elif sides[0] != was.get(key):  # else the other side removed it
            task, title = sides[0], similarity.normalize(sides[0]["title"])
            is_new = key not in was and task.get("status") not in ("done", "dropped")
            if is_new and key in mine and title in added:
                added[title].update(_fields({}, task, added[title]))
                continue
            found.append(task)
            if is_new and key in other:
                added[title] = task
    return found


def tasks(base: str, ours: str, theirs: str) -> str:
    """A side that is no task list of this format is left to a person."""
    try:
        sides = [json.loads(text or "{}") for text in (base, ours, theirs)]
        was, mine, other = map(formats.TASK_LIST.upgrade_or_none, sides)
        if mine is None or other is None:
            return conflicts.marked(ours, theirs)
        was = was or sides[0]
        whole = {**_fields(was, other, mine), "tasks": _tasks(was, mine, other)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return conflicts.marked(ours, theirs)
    text = json.dumps(whole, indent=2, ensure_ascii=False) + "\n"
    return text.replace("\n", text_files.newline_of(theirs))


def _edits(base: list[str], side: list[str]) -> tuple[list[str], list[str]]:
    """What a side put before each line of the base, and what it made of that line."""
    before, became = [""] * (len(base) + 1), [*base, ""]
    for how, start, end, first, last in SequenceMatcher(None, base, side, False).get_opcodes():
        if how != "equal":
            new, count = side[first:last], end - start
            became[start:end] = (new + [""] * count)[:count]
            before[end] += "".join(new[count:])
    return before, became


def lines(base: str, ours: str, theirs: str) -> str:
    """Unlike git's own merge, this takes changes to lines that touch, such as two ticks."""
    was, mine, other = (
        [line.rstrip("\r\n") + "\n" for line in markdown.lines_of(text)]
        for text in (base, ours, theirs)
    )
    found = []
    for line, we_add, we_say, they_add, they_say in zip(
        [*was, ""], *_edits(was, mine), *_edits(was, other), strict=True
    ):
        found.append(we_add if we_add.startswith(they_add) else they_add)
        if not (we_add.startswith(they_add) or they_add.startswith(we_add)):
            found.append(we_add)
        if we_say in (line, they_say):
            found.append(they_say)
        else:
            found.append(we_say if they_say == line else conflicts.marked(we_say, they_say))
    return "".join(found).replace("\n", text_files.newline_of(theirs))
