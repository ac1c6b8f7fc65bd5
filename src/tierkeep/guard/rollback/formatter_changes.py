"""Whether two versions of a file differ only as a formatter would make them."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable

from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.memory import markdown, tiers
from tierkeep.memory.document import Document
from tierkeep.policy import rule_files
from tierkeep.policy.current import SOURCE
from tierkeep.workspace import text_files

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
                bare = bare.strip("#") or bare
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
    if suffix == "md" and name.startswith(tuple(f"{folder}/" for folder in SKILL_FOLDERS)):
        return _markdown_tokens(text)  # It has YAML and code in it.
    if suffix == "md":
        return _words(text)
    if suffix == "json":
        return json.dumps(json.loads(text), sort_keys=True)
    if suffix == "py":
        return ast.dump(ast.parse(text)), re.findall(r"#\s*(.*\S)?", text)
    if suffix in ("js", "mjs"):
        return [token.strip("'\" ") for token in _SCRIPT_TOKEN.findall(text)]
    return _lines(text)


def _tokens(text: str) -> list[str]:
    return re.findall(r"[^\s\[\]{},'\"-]+", text)


def _markdown_tokens(text: str) -> list[str]:
    return _tokens(" ".join(_words(text)))


def _yaml_tokens(text: str) -> list[str]:
    return _tokens(text.replace("#", " # "))


def _padding(text: str) -> tuple[int, int]:
    """Rules, and blank lines at the end. A formatter adds neither."""
    rules = [line for line in text.splitlines() if line.strip() and not line.strip("-=*_ \t")]
    return len(rules), max(text[len(text.rstrip()) :].count("\n"), 1)


def is_formatting_only(
    name: str, before: bytes, after: bytes, compiles_alike: Callable[[], bool]
) -> bool:
    """YAML's meaning lies in its indentation, so `compiles_alike` decides for the policy's."""
    try:
        old, new = (text_files.decode(data)[0] for data in (before, after))
        if any(now > then for then, now in zip(_padding(old), _padding(new), strict=True)):
            return False
        if _lines(old) == _lines(new):
            return True
        if name == SOURCE or rule_files.is_rule(name):
            tokens = _markdown_tokens if name.lower().endswith(".md") else _yaml_tokens
            return tokens(old) == tokens(new) and compiles_alike()
        return _meaning(name, old) == _meaning(name, new)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return False
