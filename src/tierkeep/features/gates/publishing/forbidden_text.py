"""Placeholders, banned names and secrets."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence

from tierkeep.features.gates.publishing.pages import Page
from tierkeep.workspace.text import credentials

Found = Iterator[tuple[int, str]]
# On a line, this says that what looks like a credential is a test's or an example's.
_HARMLESS = "tierkeep:not-a-secret"
_MARK = r"(?:TODO|FIXME|TBD|TBC|TKTK|XXX+|PLACEHOLDER|CHANGEME)"
_PLACEHOLDER = re.compile(
    "|".join(
        (
            # A marker as a label, in brackets or in a value's place. "A TODO list" is prose.
            rf"\b{_MARK}(?::|\(\w{{0,40}}\))|[\[(<{{] ?{_MARK}\b",
            rf"(?:^|: )[ \t]{{0,20}}[\"']?{_MARK}\b(?! (?:lists?|apps?|items?|comments?|notes?)\b)",
            r"\b(?:TBD|TKTK|CHANGEME|REPLACE_?ME)\b|\$X{2,}\b|\bX{2,}%|\b20XX\b",
            r"(?i:\blorem\s+ipsum\b|^ {0,20}(?:todo|fixme):)",
            r"(?i:[\[<](?:insert|your)[ _-][\w '-]{1,60}[\]>]|\[[\w ]{1,40} (?:goes )?here\])",
            r"(?i:\[(?:placeholder|citation needed|todo|tbd|(?:company|client|product) name)\])",
            r"(?<!\$)\{\{ ?(?!content\b)[A-Za-z_][\w ]{0,40}\}\}",
            r"\b(?:YOUR|INSERT)_[A-Z_]{1,40}_HERE\b",
        )
    ),
    re.M,
)
_UNSEEN = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")


def _even(text: str) -> str:
    return _UNSEEN.sub("", unicodedata.normalize("NFKC", text)).replace("’", "'")


def _phrase(text: str) -> re.Pattern[str]:
    """As whole words, in any case, however they are spaced or joined."""
    words = re.split(r"[\s_-]+", _even(text).strip())
    edge = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"  # but for scripts that have no spaces
    opening = f"(?<!{edge})" * bool(re.match(edge, words[0]))
    closing = f"(?!{edge})" * bool(re.match(edge, words[-1][-1:]))
    return re.compile(opening + r"[\s_-]{0,40}".join(map(re.escape, words)) + closing, re.I)


def _hits(shape: re.Pattern[str], pieces: Sequence[tuple[int, str]]) -> Found:
    for line, text in pieces:
        at = 0
        for found in shape.finditer(text):
            line, at = line + text.count("\n", at, found.start()), found.start()
            yield line, found[0].strip(" \t:\"'")


def placeholders(page: Page, own: Sequence[str]) -> Found:
    prose = [(line, _even(text)) for line, text in page.prose if text]
    for shape in (_PLACEHOLDER, *map(_phrase, own)):
        yield from ((line, f"the placeholder `{words}`") for line, words in _hits(shape, prose))


def banned(name: str, text: str, page: Page, names: Sequence[str]) -> Found:
    """In the source, code and file name included, and in what markup makes of it."""
    pieces = [(line, _even(one)) for line, one in [(0, name), (1, text), *page.prose] if names]
    for one in names:
        yield from ((line, f"the banned name `{one}`") for line, _ in _hits(_phrase(one), pieces))


def secrets(text: str) -> Found:
    lines = ["" if _HARMLESS in line else line for line in text.split("\n")]
    while found := credentials.find(text := "\n".join(lines)):
        index = text.count("\n", 0, found[1])
        yield index + 1, found[0]
        lines[index] = ""
