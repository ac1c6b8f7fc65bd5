"""Small edits of a value, each at a JSON pointer."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from tierkeep.workspace.documents.nodes import json_equal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line


def format_pointer(steps: Iterable[object]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def _key(holder: Any, step: str, *, may_be_new: bool) -> Any:
    if isinstance(holder, dict):
        if step in holder or may_be_new:
            return step
        raise ValueError(f"there is no `{step}`, only: {', '.join(list(holder)[:20]) or 'nothing'}")
    if not isinstance(holder, list):
        raise ValueError(f"what stands before `{step}` is no object or list")
    if step.isascii() and step.isdigit() and len(step) < 10 and int(step) < len(holder):
        return int(step)
    raise ValueError(f"`{step}` is no item of a list of {len(holder)}; use append to add one")


def _apply(box: dict[str, Any], edit: dict[str, Any]) -> None:
    op, pointer = edit["op"], edit["at"]
    if pointer and not pointer.startswith("/"):
        raise ValueError('`at` starts with a slash, as in /items/0/name, or is "" for the whole')
    if ("value" in edit) == (op == "remove"):
        raise ValueError(f"{op} {'takes no' if op == 'remove' else 'needs a'} `value`")
    if op == "remove" and not pointer:
        raise ValueError("the whole file cannot be removed")
    *way, last = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")]
    if box[""] is None and pointer:
        box[""] = {}
    holder: Any = box
    for step in way:
        holder = holder[_key(holder, step, may_be_new=False)]
    key = _key(holder, last, may_be_new=op in ("set", "append"))
    present = holder.get(key) if isinstance(holder, dict) else holder[key]
    if op == "remove":
        del holder[key]
    elif op == "set":
        holder[key] = copy.deepcopy(edit["value"])
    elif op == "test":
        if not json_equal(present, edit["value"]):
            raise ValueError("it has another value now; read the file again")
    elif present is None or isinstance(present, list):
        holder[key] = [*(present or ()), copy.deepcopy(edit["value"])]
    else:
        raise ValueError("it is not a list")


def _edited(edits: Sequence[tuple[int, dict[str, Any]]], value: Any) -> Any:
    box = {"": value}
    for number, edit in edits:
        try:
            _apply(box, edit)
        except ValueError as error:
            what = f"`edits[{number}]` cannot {edit['op']} {one_line(edit['at']) or 'the whole'}"
            raise Refusal(f"{what}: {one_line(str(error), 500)}.") from None
    return box[""]


def compile_edits(edits: Sequence[dict[str, Any]]) -> list[Callable[[Any], Any]]:
    """Each edit has `op` (set, append, remove or test), `at`, and but for remove a `value`.

    Removals are steps of their own, or a new item could take over a removed one's comments.
    """
    runs = groupby(enumerate(edits), key=lambda numbered: numbered[1]["op"] == "remove")
    return [partial(_edited, list(run)) for _, run in runs]
