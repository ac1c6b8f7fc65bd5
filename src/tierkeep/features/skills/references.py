"""The files and skills that a skill's text points to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from tierkeep.features.skills import markdown_passages
from tierkeep.features.skills.markdown_passages import Passage

# What the Agent Skills specification puts beside SKILL.md. A variable's value is a sample.
_BUNDLED = re.compile(
    r"(?<![^\s`'\"])(?<!=.)(?:\./)?(?:references|scripts|assets)/[\w./-]+\.\w+(?![\w{<*$])"
)
_ONLY_AN_EXAMPLE = re.compile(
    r"\b(?:e\.g|such as|examples?|like|creates?|writes?|saves?|generates?|if|would)\b",
    re.IGNORECASE,
)
_SKILL = re.compile(r"\bthe (?:skill `([a-z0-9-]+)`|`([a-z0-9-]+)` skill\b)", re.IGNORECASE)


def _links(passage: Passage) -> Iterator[tuple[int, str]]:
    for link in passage.links:
        target = unquote(re.split("[#?]", link)[0])
        if re.search("[./]", target) and not re.search(r"^[\w+.-]+:|^//|^~|[{<*$…]|\.{3}", target):
            yield passage.line_at(max(passage.text.find(target), 0)), target


def _mentions(passage: Passage) -> Iterator[tuple[int, str]]:
    text = passage.text if passage.language is not None else markdown_passages.masked(passage.text)
    for named in _BUNDLED.finditer(passage.text):
        before = markdown_passages.sentence_around(text, *named.span())[0]
        context = f"{passage.heading} {passage.lead} {before}"
        if not _ONLY_AN_EXAMPLE.search(context) and not before.endswith(">"):
            yield passage.line_at(named.start()), named[0]


def _referenced_files(passages: list[Passage]) -> Iterator[tuple[int, str]]:
    """Each relative path, with its line."""
    for passage in passages:
        yield from _links(passage)
        if passage.language in (None, *markdown_passages.SHELLS, *markdown_passages.POWERSHELLS):
            yield from _mentions(passage)


def _referenced_skills(passages: list[Passage]) -> Iterator[tuple[int, str]]:
    for passage in passages:
        text = passage.text.replace("\n", " ") if passage.language is None else ""
        for named in _SKILL.finditer(text):
            yield passage.line_at(named.start()), named[1] or named[2]
