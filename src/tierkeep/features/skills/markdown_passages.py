"""A skill's Markdown as passages, each with what leads in to it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.utils import EnvType

SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.{1,500}?)(?<!`)\1(?!`)", re.DOTALL)
SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "shell-session")
POWERSHELLS = ("powershell", "pwsh", "ps1")
# Parsing inside a paragraph is slow, and is needed only for links. So it is a step of its own.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")


@dataclass
class Passage:
    """A paragraph, list item, table cell or, with a `language`, the inside of a fence.

    `lead` is the sentence that introduces it or its list, or its column's title.
    """

    line: int
    text: str
    heading: str
    lead: str
    language: str | None = None
    is_item: bool = False
    links: list[str] = field(default_factory=list)

    def line_at(self, offset: int) -> int:
        return self.line + self.text.count("\n", 0, offset)


def masked(text: str) -> str:
    """Of the same length, with nothing but `x` inside code spans."""
    return SPAN.sub(lambda span: f"`{'x' * (len(span[0]) - 2)}`", text)


def sentence_around(text: str, start: int, end: int) -> tuple[str, str]:
    """What comes before and after a part of a masked text, within its sentence."""
    stop = r"(?<!e\.g)(?<!i\.e)[.!?;](?:[*_]*\s|$)"
    before = re.split(stop, text[max(start - 400, 0) : start])[-1]
    after = re.split(stop, text[end : end + 400])[0]
    return " ".join(before.split()), " ".join(after.split())


def _last_sentence(passage: Passage | None) -> str:
    text = masked(passage.text).rstrip(". \n") if passage else ""
    return sentence_around(text, len(text), len(text))[0]


def _links(text: str, definitions: EnvType) -> list[str]:
    if "](" not in text and not ("[" in text and definitions.get("references")):
        return []
    children = _INLINE.parseInline(text, definitions)[0].children or ()
    targets = (child.attrGet("href") or child.attrGet("src") for child in children)
    return [str(target) for target in targets if target]


def passages(body: str) -> list[Passage]:
    found: list[Passage] = []
    heading = opened = ""
    last: Passage | None = None
    leads: list[str] = []  # one for each list that is open
    titles: list[str] = []
    column = 0
    definitions: EnvType = {}
    for token in _BLOCKS.parse(body, definitions):
        line, lead = (token.map or [0])[0] + 1, " ".join(leads[-1:])
        if token.type == "fence":
            language = "".join(token.info.lower().split()[:1])
            lead = f"{lead} {_last_sentence(last)}"
            found.append(Passage(line + 1, token.content, heading, lead, language))
        elif token.type.endswith("_list_open"):
            leads.append(f"{lead} {_last_sentence(last)}")
        elif token.type.endswith("_list_close"):
            leads.pop()
        elif token.type == "table_open":
            titles, column = [], 0
        elif token.type == "inline" and opened == "heading_open":
            heading, last = token.content, None
        elif token.type == "inline" and opened == "th_open":
            titles.append(token.content)
        elif token.type == "inline":
            if opened == "td_open":
                lead, column = titles[column % len(titles)], column + 1
            links = _links(token.content, definitions)
            last = Passage(line, token.content, heading, lead, None, bool(leads), links)
            found.append(last)
        opened = token.type
    return found
