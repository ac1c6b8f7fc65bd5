"""The files and skills that a skill's text points to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from tierkeep.governance.skills import prose
from tierkeep.governance.skills.prose import Passage

_LINK = re.compile(
    r"\]\(\s*(?:<([^>\n]{1,300})>|((?:[^\s()]|\([^\s()]*\)){1,300}))"
    r"|^ {0,3}\[[^]^]{1,100}\]:\s*(\S{1,300})$",
    re.MULTILINE,
)
# What the Agent Skills specification puts beside SKILL.md.
_BUNDLED = re.compile(
    r"(?<![^\s`'\"])(?:\./)?(?:references|scripts|assets)/[\w./-]+\.\w+(?![\w{<*$])"
)
_ONLY_AN_EXAMPLE = re.compile(
    r"\b(?:e\.g|such as|examples?|like|creates?|writes?|saves?|generates?|if|would)\b",
    re.IGNORECASE,
)
_SKILL = re.compile(r"\bthe (?:skill `([a-z0-9-]+)`|`([a-z0-9-]+)` skill\b)", re.IGNORECASE)


def _links(passage: Passage) -> Iterator[tuple[int, str]]:
    for link in _LINK.finditer(prose.masked(passage.text)):
        target = unquote(re.split("[#?]", link[1] or link[2] or link[3])[0])
        if re.search("[./]", target) and not re.search(r"^[\w+.-]+:|^//|^~|[{<*$…]|\.{3}", target):
            yield passage.line_at(link.start()), target


def _mentions(passage: Passage) -> Iterator[tuple[int, str]]:
    text = passage.text if passage.language is not None else prose.masked(passage.text)
    for named in _BUNDLED.finditer(passage.text):
        before = prose.sentence_around(text, *named.span())[0]
        if not _ONLY_AN_EXAMPLE.search(f"{passage.lead} {before}") and not before.endswith(">"):
            yield passage.line_at(named.start()), named[0]


def files(passages: list[Passage]) -> Iterator[tuple[int, str]]:
    """Each relative path, with its line."""
    for passage in passages:
        if passage.language is None:
            yield from _links(passage)
        if passage.language in (None, *prose.SHELLS, *prose.POWERSHELLS):
            yield from _mentions(passage)


def skills(passages: list[Passage]) -> Iterator[tuple[int, str]]:
    for passage in passages:
        text = passage.text.replace("\n", " ") if passage.language is None else ""
        for named in _SKILL.finditer(text):
            yield passage.line_at(named.start()), named[1] or named[2]
