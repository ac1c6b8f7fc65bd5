"""Reading YAML as the JSON that it stands for, by YAML 1.2: a date, `no` and 12:30 are text."""

from __future__ import annotations

import math
import re
from typing import Any

import yaml

from tierkeep.workspace.documents.nodes import MAX_DEPTH, MAX_VALUES, Node, NodeEntry, syntax_error

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_COMMENT = re.compile(r"#[^\r\n]*")
_DASH = re.compile(r"#[^\r\n]*|[&!]\S*|(-)")
MERGE = "<<"


def parse_plain_scalar(word: str) -> Any:
    """What a scalar without quotes means."""
    if word in _WORDS:
        return _WORDS[word]
    if re.fullmatch(r"[-+]?[0-9]+", word):
        return int(word)
    if re.fullmatch(r"0x[0-9a-fA-F]+|0o[0-7]+", word):
        return int(word, 0)
    return float(word) if _FLOAT.fullmatch(word) and math.isfinite(float(word)) else word


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.events: Any = yaml.parse(text, _LOADER)
        self.anchors: dict[str, Node] = {}

    def node(self, event: Any, depth: int) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            if (named := self.anchors.get(event.anchor or "")) is None:
                raise syntax_error(self.text, start, "this alias has no finished anchor before it")
            return Node(named.value, start, end, size=named.size)
        if event.tag not in (None, *_TEXT_TAGS):
            raise syntax_error(self.text, start, f"the tag {event.tag[:40]} has no meaning in JSON")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else parse_plain_scalar(event.value)
            node = Node(value, start, start + len(self.text[start:end].rstrip(" \t\r\n")))
        elif depth >= MAX_DEPTH:
            raise syntax_error(self.text, start, f"it is nested more than {MAX_DEPTH} levels deep")
        else:
            node = self._collection(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _collection(self, opening: Any, depth: int) -> Node:
        is_mapping = isinstance(opening, yaml.MappingStartEvent)
        start = opening.start_mark.index
        node = Node(None, start, start, block=not opening.flow_style)
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            entry = self._pair(event, depth) if is_mapping else self._item(event, node, depth)
            node.entries.append(entry)
            node.end, node.size = entry.node.end, node.size + entry.node.size
            if node.size > MAX_VALUES:
                raise syntax_error(self.text, start, f"it holds more than {MAX_VALUES:,} values")
        if not node.block:
            node.end = event.end_mark.index if event.end_mark else node.end
        node.value = self._mapping(node) if is_mapping else [e.node.value for e in node.entries]
        return node

    def _pair(self, key: Any, depth: int) -> NodeEntry:
        start, head = key.start_mark.index, key.end_mark.index
        if not isinstance(key, yaml.ScalarEvent):
            raise syntax_error(self.text, start, "a key must be a word")
        return NodeEntry(key.value, start, head, self.node(next(self.events), depth + 1))

    def _item(self, event: Any, holder: Node, depth: int) -> NodeEntry:
        inner = self.node(event, depth + 1)
        signs = _DASH.finditer(self.text, holder.end, inner.start) if holder.block else ()
        dash = next((sign.start() for sign in signs if sign[1]), inner.start)
        return NodeEntry(None, dash, dash + holder.block, inner)

    def _mapping(self, node: Node) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for entry in node.entries:
            if entry.key in own:
                raise syntax_error(self.text, entry.start, f"`{entry.key[:40]}` is given twice")
            own[entry.key or ""] = entry.node.value
        merged = own.get(MERGE)
        bases = merged if isinstance(merged, list) else [merged]
        if not all(isinstance(base, dict) for base in bases):
            return own
        own.pop(MERGE)
        return {key: value for one in (*reversed(bases), own) for key, value in (one or {}).items()}


def parse(text: str) -> Node | None:
    """None for a text without a value. Raises ValueError."""
    reader, found = _Reader(text), None
    try:
        for event in reader.events:
            if isinstance(event, yaml.NodeEvent):
                node = reader.node(event, 0)
                if found and node.start < node.end:
                    raise syntax_error(text, node.start, "a second document starts here")
                found = found or (node if node.start < node.end else None)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise syntax_error(
            text, mark.index if mark else 0, f"it is not YAML ({error.problem})"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    return found


def comments(text: str) -> list[str]:
    """They are what lies between the tokens, and on the first line of a block of text."""
    found, at = [], 0
    for token in yaml.scan(text, _LOADER) if "#" in text else ():
        start, end = token.start_mark.index, token.end_mark.index
        found += _COMMENT.findall(text, at, max(at, start))
        if getattr(token, "style", None) in ("|", ">"):
            found += _COMMENT.findall(text[start:end].splitlines()[0])
        at = max(at, end)
    return [comment.rstrip() for comment in found]
