"""A skill's Markdown as passages, each with what leads in to it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.{1,500}?)(?<!`)\1(?!`)", re.DOTALL)
SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "shell-session")
POWERSHELLS = ("powershell", "pwsh", "ps1")
_FENCE = re.compile(r"([ \t>]*)(`{3,}(?=[^`]*$)|~{3,})\s*([\w-]*)")
_ITEM = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_HEADING = re.compile(r"#{1,6}\s")
_COMMENT = re.compile(r"^ {0,3}<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)


@dataclass
class Passage:
    """A paragraph, list item, table row or, with a `language`, the inside of a fence.

    `lead` is the sentence that introduces it or its list.
    """

    line: int
    text: str
    heading: str
    lead: str
    language: str | None = None
    is_item: bool = False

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


def _fenced(lines: Iterator[tuple[int, str]], indent: str, mark: str) -> str:
    inside = []
    for _, line in lines:
        bare = line.strip(" \t>")
        if bare.startswith(mark) and not bare.strip(mark[0]):
            break
        inside.append(line.removeprefix(indent))
    return "\n".join(inside)


def passages(body: str) -> list[Passage]:
    found: list[Passage] = []
    heading = lead = ""
    last: Passage | None = None
    going_on = False
    lines = enumerate(_COMMENT.sub(lambda c: "\n" * c[0].count("\n"), body).split("\n"), 1)
    for number, line in lines:
        item = _ITEM.match(line)
        if fence := _FENCE.match(line):
            opening = f"{last.lead} {_last_sentence(last)}" if last else ""
            text = _fenced(lines, fence[1], fence[2])
            found.append(Passage(number + 1, text, heading, opening, fence[3].lower()))
        elif _HEADING.match(line):
            heading, lead, last = line, "", None
        elif line.strip() and last and going_on and not item and not line.startswith("|"):
            last.text += f"\n{line}"
        elif line.strip():
            if not item or (last and not last.is_item):
                lead = _last_sentence(last) if item and last else ""
            last = Passage(number, line[item.end() if item else 0 :], heading, lead)
            last.is_item = bool(item)
            found.append(last)
        going_on = bool(line.strip()) and not fence
    return found
