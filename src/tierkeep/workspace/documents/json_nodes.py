"""Reading JSON."""

from __future__ import annotations

import json
import math
import re

from tierkeep.workspace.documents.nodes import MAX_DEPTH, Node, NodeEntry, syntax_error

_BLANK = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def _skip(text: str, at: int) -> int:
    found = _BLANK.match(text, at)
    return found.end() if found else at


def _node(text: str, start: int, depth: int) -> Node:
    """The library has found the text sound, so only the places are wanted."""
    if text[start] not in "[{":
        value, end = _DECODER.raw_decode(text, start)
        if isinstance(value, float) and not math.isfinite(value):
            raise syntax_error(text, start, "JSON has no NaN or infinity")
        return Node(value, start, end)
    if depth >= MAX_DEPTH:
        raise syntax_error(text, start, f"it is nested more than {MAX_DEPTH} levels deep")
    node, at = Node({} if text[start] == "{" else [], start, start), _skip(text, start + 1)
    while text[at] not in "]}":
        key, head = _DECODER.raw_decode(text, at) if text[start] == "{" else (None, at)
        inner = _node(text, at if key is None else _skip(text, _skip(text, head) + 1), depth + 1)
        if key is None:
            node.value.append(inner.value)
        elif key in node.value:
            raise syntax_error(text, at, f"`{key[:40]}` is given twice")
        else:
            node.value[key] = inner.value
        node.entries.append(NodeEntry(key, at, head, inner))
        at = _skip(text, inner.end)
        at = _skip(text, at + 1) if text[at] == "," else at
    node.end = at + 1
    return node


def parse(text: str) -> Node | None:
    """None for a blank text. Raises ValueError."""
    if not text.strip():
        return None
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise syntax_error(text, error.pos, f"it is not JSON ({error.msg})") from None
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None
    return _node(text, _skip(text, 0), 0)
