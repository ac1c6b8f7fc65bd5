"""New values as text."""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from tierkeep.workspace.documents.yaml_nodes import plain

_SAFE = re.compile(r"\w[\w ./@+()'-]*(?<! )")
# YAML takes these for line ends, or does not allow them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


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
    if not _SAFE.fullmatch(text) or plain(text) != text or text.lower() in ("y", "n"):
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
