"""A skill's Markdown as passages, each with what leads in to it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.{1,500}?)(?<!`)\1(?!`)", re.DOTALL)
SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "shell-session")
POWERSHELLS = ("powershell", "pwsh", "ps1")
_PARSER = MarkdownIt("commonmark").enable("table")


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


def _last_sentence(passage: Passage) -> str:
    text = masked(passage.text).rstrip(". \n")
    return sentence_around(text, len(text), len(text))[0]


def _links(inline: Token) -> list[str]:
    targets = (child.attrGet("href") or child.attrGet("src") for child in inline.children or ())
    return [str(target) for target in targets if target]


def passages(body: str) -> list[Passage]:
    found: list[Passage] = []
    heading = last = opened = ""
    leads: list[str] = []  # one for each list that is open
    titles: list[str] = []
    column = 0
    for token in _PARSER.parse(body):
        line, lead = (token.map or [0])[0] + 1, " ".join(leads[-1:])
        if token.type == "fence":
            language = "".join(token.info.lower().split()[:1])
            found.append(Passage(line + 1, token.content, heading, f"{lead} {last}", language))
        elif token.type.endswith("_list_open"):
            leads.append(f"{lead} {last}")
        elif token.type.endswith("_list_close"):
            leads.pop()
        elif token.type == "table_open":
            titles, column = [], 0
        elif token.type == "inline" and opened == "heading_open":
            heading, last = token.content, ""
        elif token.type == "inline" and opened == "th_open":
            titles.append(token.content)
        elif token.type == "inline":
            if opened == "td_open":
                lead, column = titles[column % len(titles)], column + 1
            found.append(
                Passage(line, token.content, heading, lead, None, bool(leads), _links(token))
            )
            last = _last_sentence(found[-1])
        opened = token.type
    return found
