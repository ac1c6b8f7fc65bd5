"""JSON as Copilot reads it: with comments and trailing commas."""

from __future__ import annotations

import json
import re
from typing import Any

from tierkeep.workspace import text_files

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[]}}])")
_KEY = re.compile(rf"[\s,]*({_STRING})\s*:\s*")


def _blank(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"[^\r\n]", " ", found[0])


def uncommented(text: str) -> str:
    return _COMMENT.sub(_blank, text)


def strict(text: str) -> str:
    """The same text with spaces for what JSON does not allow, so that positions still hold."""
    return _LAST_COMMA.sub(_blank, uncommented(text))


def load(data: bytes | None) -> dict[str, Any]:
    """Raises ValueError for anything but an object. A missing or blank file is an empty one."""
    try:
        value = json.loads(strict(text_files.decode(data or b"")[0]).strip() or "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("it does not hold a JSON object")
    return value


def members(text: str, opening: int) -> dict[str, tuple[int, int]]:
    """Where each value starts and ends, in the object of strict text that opens at a position."""
    spans, at = {}, opening + 1
    while key := _KEY.match(text, at):
        at = json.JSONDecoder().raw_decode(text, key.end())[1]
        spans[json.loads(key[1])] = (key.end(), at)
    return spans
