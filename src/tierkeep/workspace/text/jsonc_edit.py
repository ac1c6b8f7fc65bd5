"""Edits of a JSON file that people also write, which leave its other bytes as they are."""

from __future__ import annotations

import json
import re

from tierkeep.workspace import text_files
from tierkeep.workspace.text import jsonc, pretty_json

_BEFORE_ITEM = re.compile(r"[\s,]*")


def with_object(text: str) -> str:
    """Add an empty object to a file that is blank, or has only comments."""
    return text if jsonc.strict(text).strip() else text + ("\n" if text.strip() else "") + "{}\n"


def _indent(plain: str) -> str:
    indented = re.search(r"^[ \t]+(?=\")", plain, re.MULTILINE)
    return indented[0] if indented else "  "


def put(text: str, opening: int, depth: int, key: str, value: object) -> str:
    """Set a member of the object that opens at a position. The top one's `depth` is 1."""
    plain, newline = jsonc.strict(text), text_files.newline_of(text)
    step = _indent(plain)
    spans = jsonc.members(plain, opening)
    head = f'{step * depth}"{key}": '
    body = pretty_json.text(value, step * depth, len(head) + 1, step).replace("\n", newline)
    if key in spans:
        return text[: spans[key][0]] + body + text[spans[key][1] :]
    rest = text[opening + 1 :]
    if not spans and rest.lstrip().startswith("}"):
        rest = newline + step * (depth - 1) + rest.lstrip()
    return f"{text[: opening + 1]}{newline}{head}{body}{',' if spans else ''}{rest}"


def remove_member(text: str, opening: int, key: str) -> str:
    """Without a member, its comma, and the line that it began. Comments around it stay."""
    plain, bare = jsonc.strict(text), jsonc.uncommented(text)
    ends = [opening + 1, *(end for _, end in jsonc.members(plain, opening).values())]
    value, end = jsonc.members(plain, opening)[key]
    previous = max(at for at in ends if at <= value)
    start = plain.rindex('"', previous, plain.rindex('"', previous, value))
    head, tail = text[:start], text[end:]
    if bare[end:].lstrip().startswith(","):
        comma = bare.index(",", end)
        tail = text[end:comma] + text[comma + 1 :]
    elif (comma := bare.rfind(",", previous, start)) >= 0:
        head = text[:comma] + text[comma + 1 : start]
    shorter = re.sub(r"\r?\n[ \t]*\Z", "", head)
    # What follows must not become part of a comment on the line above.
    swallowed = not jsonc.uncommented(f"{shorter}x").endswith("x") and tail[:1] not in "\r\n"
    return (head if swallowed else shorter) + tail


def items(plain: str, opening: int) -> list[tuple[int, int]]:
    """Where each item starts and ends, in the array of strict text that opens at a position."""
    spans, at = [], opening + 1
    while (gap := _BEFORE_ITEM.match(plain, at)) and plain[gap.end()] != "]":
        at = json.JSONDecoder().raw_decode(plain, gap.end())[1]
        spans.append((gap.end(), at))
    return spans


def append_item(text: str, opening: int, depth: int, value: object) -> str:
    plain, newline = jsonc.strict(text), text_files.newline_of(text)
    spans, step = items(plain, opening), _indent(plain)
    body = f"\n{step * depth}{pretty_json.text(value, step * depth, 0, step)}".replace(
        "\n", newline
    )
    end = spans[-1][1] if spans else opening + 1
    return f"{text[:end]}{',' if spans else ''}{body}{text[end:]}"


def remove_item(text: str, opening: int, index: int) -> str:
    """The array must have another item."""
    spans = items(jsonc.strict(text), opening)
    start, end = (spans[index - 1][1], spans[index][1]) if index else (spans[0][0], spans[1][0])
    return text[:start] + text[end:]
