"""Whether two versions of a file differ only as a formatter would make them."""

from __future__ import annotations

import ast
import json
import re

from tierkeep.memory import markdown, tiers
from tierkeep.memory.document import Document
from tierkeep.workspace import decoding

_SCRIPT_TOKEN = re.compile(r"""//[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|[^\s;,()]""")


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().splitlines()]


def _words(text: str) -> list[str]:
    """Markdown without its layout: bullets, rules, emphasis, escapes, padding and wrapping."""
    found: list[str] = []
    for line in text.splitlines():
        bare = line.strip().lstrip("> ")
        if bare.strip("-=*_|: "):
            if markdown.heading_level(bare):
                bare = bare.strip("#")
            bare = bare.removeprefix(markdown.marker_of(bare)).replace("|", " ")
            found += re.sub(r"[*_\\]|~~~+|```+", "", bare).split()
    return found


def _meaning(name: str, text: str) -> object:
    base = name.rpartition("/")[2]
    stem, _, suffix = base.rpartition(".")
    if suffix == "md" and stem in tiers.TIERS:
        sections = Document(tiers.TIERS[stem], text).sections
        return _words(text), [
            (tiers.key(s.name), [_words(e.text) for e in s.entries]) for s in sections
        ]
    if suffix == "md":  # a formatter also rewrites the code in a skill's fences
        return re.findall(r"[^\W_]+", text) if name.startswith(".github/skills/") else _words(text)
    if suffix == "json":
        return json.dumps(json.loads(text), sort_keys=True)
    if suffix == "py":
        return ast.dump(ast.parse(text))
    if suffix in ("js", "mjs"):
        return [token.strip("'\" ") for token in _SCRIPT_TOKEN.findall(text)]
    return _lines(text)


def only_layout(name: str, before: bytes, after: bytes) -> bool:
    try:
        old, new = (decoding.decode(data)[0] for data in (before, after))
        return _lines(old) == _lines(new) or _meaning(name, old) == _meaning(name, new)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return False
