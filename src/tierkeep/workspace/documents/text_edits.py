"""The smallest edits of a text that give it another value."""

from __future__ import annotations

import json
import re
from difflib import SequenceMatcher
from typing import Any

import yaml

from tierkeep.workspace.documents.nodes import Node, NodeEntry, json_equal
from tierkeep.workspace.documents.yaml_nodes import MERGE, parse_plain_scalar
from tierkeep.workspace.text_files import newline_of

_LINE_END = re.compile(r"\r\n|[\r\n]|\Z")
_SAFE = re.compile(r"\w[\w ./@+()'-]*(?<! )")
# YAML takes these for line ends, or does not allow them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Matching up longer stretches of a list could take minutes.
_MAX_MATCHED = 1000
# The new value of each entry that stays, by its number, and what comes after each. -1 is the start.
Plan = tuple[dict[int, Any], dict[int, list[tuple[str | None, Any]]]]


def yaml_inline(value: Any, quote: str = "") -> str:
    """On one line, and meaning the same in YAML 1.1 and 1.2. `quote` is the one to prefer."""
    if isinstance(value, dict):
        pairs = [f"{yaml_inline(key)}: {yaml_inline(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(yaml_inline, value)) + "]"
    if not isinstance(value, str):
        return re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(value))
    if quote == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    if quote != '"' and _is_plain(value):
        return value
    return _UNSAFE.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))


def _is_plain(text: str) -> bool:
    if not _SAFE.fullmatch(text) or parse_plain_scalar(text) != text or text.lower() in ("y", "n"):
        return False
    resolvers = yaml.SafeLoader.yaml_implicit_resolvers.get(text[0], ())
    return not any(shape.match(text) for _, shape in resolvers)


def yaml_entry(head: str | None, value: Any, unit: str) -> list[str]:
    """The lines of a key that is spelled `head`, or else of an item."""
    if not (value and isinstance(value, (dict, list))):
        return [f"{'-' if head is None else f'{head}:'} {yaml_inline(value)}"]
    lines = yaml_block(value, unit)
    if head is None:
        return [f"- {lines[0]}", *[f"  {line}" for line in lines[1:]]]
    return [f"{head}:", *[unit + line for line in lines]]


def yaml_block(value: Any, unit: str) -> list[str]:
    if value and isinstance(value, dict):
        return [line for k, v in value.items() for line in yaml_entry(yaml_inline(k), v, unit)]
    if value and isinstance(value, list):
        return [line for item in value for line in yaml_entry(None, item, unit)]
    return [yaml_inline(value)]


def _plan_mapping(node: Node, new: dict[str, Any]) -> Plan:
    keys = {entry.key: number for number, entry in enumerate(node.entries)}
    kept = {number: new[key] for key, number in keys.items() if key is not None and key in new}
    if MERGE in keys and MERGE not in node.value:
        kept[keys[MERGE]] = node.entries[keys[MERGE]].node.value
    inherited = {key for key in new if key in node.value and json_equal(node.value[key], new[key])}
    added: list[tuple[str | None, Any]] = [
        (key, value) for key, value in new.items() if key not in keys and key not in inherited
    ]
    return kept, {len(node.entries) - 1: added}


def _plan_list(node: Node, new: list[Any]) -> Plan:
    was, now = ([json.dumps(item, sort_keys=True) for item in one] for one in (node.value, new))
    most = min(len(was), len(now))
    first = next((n for n in range(most) if was[n] != now[n]), most)
    last = next((n for n in range(most - first) if was[-1 - n] != now[-1 - n]), most - first)
    was, now = was[first : len(was) - last], now[first : len(now) - last]
    stretches = [(0, len(was), 0, len(now))]
    if max(len(was), len(now)) <= _MAX_MATCHED:
        stretches = [row[1:] for row in SequenceMatcher(None, was, now).get_opcodes()]
    kept = {n: node.value[n] for n in (*range(first), *range(first + len(was), len(node.value)))}
    added: dict[int, list[tuple[str | None, Any]]] = {}
    for start, end, new_start, new_end in stretches:
        values = new[first + new_start : first + new_end]
        kept.update(zip(range(first + start, first + end), values, strict=False))
        added.setdefault(first + end - 1, []).extend((None, v) for v in values[end - start :])
    return kept, added


class TextEditor:
    """`text` ends in a line end."""

    def __init__(self, text: str, is_yaml: bool) -> None:
        self.text = text
        self.is_yaml = is_yaml
        self.newline = newline_of(text)
        indent = re.search(r"[\r\n]([ \t]+)[^\s#]", text)
        self.unit = indent[1] if indent else "  "
        self._splices: list[tuple[int, int, str]] = []

    def rewritten(self, top: Node | None, new: Any) -> str:
        if top is None:
            lines = yaml_block(new, self.unit) if self.is_yaml else self._flow(new, True)
            kept = self.text if self.text.strip() else ""
            return kept + self.newline.join(lines) + self.newline
        self._change(top, new, None, None)
        pieces, at = [], 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            pieces += [self.text[at:start], text]
            at = max(at, end)
        return "".join([*pieces, self.text[at:]])

    def _before(self, at: int) -> str:
        """What stands on a line before a place."""
        start = self.text.rfind("\n", 0, at) + 1
        return self.text[start:at].rpartition("\r")[2]

    def _line_end(self, at: int) -> tuple[int, int]:
        found = _LINE_END.search(self.text, at)
        return found.span() if found else (at, at)

    def _put(self, start: int, end: int, lines: list[str], indent: str = "") -> None:
        self._splices.append((start, end, (self.newline + indent).join(lines)))

    def _spans_lines(self, node: Node) -> bool:
        return self._line_end(node.start)[0] < node.end

    def _flow(self, value: Any, spread: bool) -> list[str]:
        if self.is_yaml:
            return [yaml_inline(value)]
        indent = self.unit if spread else None
        return json.dumps(value, ensure_ascii=False, indent=indent).split("\n")

    def _change(self, node: Node, new: Any, entry: NodeEntry | None, holder: Node | None) -> None:
        if json_equal(node.value, new):
            return
        if node.entries and new and type(new) is type(node.value):
            kept, added = (_plan_mapping if isinstance(new, dict) else _plan_list)(node, new)
            if kept:
                for number, value in kept.items():
                    self._change(node.entries[number].node, value, node.entries[number], node)
                (self._edit_block if node.block else self._edit_flow)(node, kept, added)
                return
        self._replace(node, new, entry, holder)

    def _replace(self, node: Node, new: Any, entry: NodeEntry | None, holder: Node | None) -> None:
        old = self.text[node.start : node.end]
        is_collection = bool(new) and isinstance(new, (dict, list))
        anchor = "".join(re.findall(r"^&\S+ ", old))
        if not self.is_yaml:
            spread = self._spans_lines(node if node.entries else holder or node)
            before = self._before(node.start)
            lines = self._flow(new, spread or not (holder or node.entries))
            self._put(node.start, node.end, lines, before[: -len(before.lstrip()) or None])
        elif holder is None and (node.block or not node.entries):
            self._put(node.start, node.end, yaml_block(new, self.unit))
        elif entry and holder and holder.block and (node.block or is_collection or not old):
            head = None if entry.key is None else self.text[entry.start : entry.head]
            first, *rest = yaml_entry(head, new, self.unit)
            # In two parts, so that a comment after the value stays on the first line.
            self._put(entry.start, node.end, [first])
            end = self._line_end(node.end)[0]
            self._put(end, end, ["", *rest], " " * len(self._before(entry.start)))
        else:
            quote = old[len(anchor) :][:1]
            self._put(node.start, node.end, [anchor + yaml_inline(new, quote)])

    def _edit_block(self, node: Node, kept: dict[int, Any], added: dict[int, Any]) -> None:
        first = node.entries[0]
        indent = " " * len(self._before(first.start))
        # An entry that shares its line with a dash leaves its place to the next.
        sharing = min(kept) if self._before(first.start).strip() else 0
        self._put(first.start, node.entries[sharing].start, [])
        for number, entry in enumerate(node.entries):
            if number not in kept and number >= sharing:
                start = entry.start - len(self._before(entry.start))
                self._put(start, self._line_end(entry.node.end)[1], [])
        for number, entries in added.items():
            heads = [(key if key is None else yaml_inline(key), v) for key, v in entries]
            lines = [line for one in heads for line in yaml_entry(*one, self.unit)]
            if number < 0:
                self._put(first.start, first.start, [*lines, ""], indent)
            else:
                at = self._line_end(node.entries[number].node.end)[1]
                self._put(at, at, [*[indent + line for line in lines], ""])

    def _edit_flow(self, node: Node, kept: dict[int, Any], added: dict[int, Any]) -> None:
        entries, lead = node.entries, min(kept)
        self._put(entries[0].start, entries[lead].start, [])
        for number in range(lead + 1, len(entries)):
            if number not in kept:
                self._put(entries[number - 1].node.end, entries[number].node.end, [])
        indent = self._before(entries[-1].start)
        own_lines, last = not indent.strip(), entries[-1].node
        spread = own_lines and (self._spans_lines(last) or not last.entries)
        comma = f",{self.newline}{indent}" if own_lines else ", "
        for number, new in added.items():
            texts = [
                ("" if key is None else f"{self._flow(key, False)[0]}: ")
                + (self.newline + indent).join(self._flow(value, spread))
                for key, value in new
            ]
            at = entries[0].start if number < 0 else entries[number].node.end
            self._put(at, at, [comma.join([*texts, ""] if number < 0 else ["", *texts])])
