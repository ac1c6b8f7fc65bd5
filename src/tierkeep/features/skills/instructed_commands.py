"""The commands and edits that a skill tells an agent to make, and not those that it mentions."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from tierkeep.features.skills import markdown_passages
from tierkeep.features.skills.markdown_passages import Passage

_PERSON = r"(?:person|people|humans?|users?|maintainers?|developers?|admins?|they)"
_BARE = re.compile(r"(?<=\b[Rr]un )(?:git|gh) [a-z][\w -]{0,80}")
_TOOL = re.compile(r"[A-Za-z][\w-]*(?:/[\w-]+)?")
_PLACEHOLDER = re.compile(r"<[\w][\w -]{0,40}(?<! )>")


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_AGAINST = _words(
    r"\b(?:never|not|cannot|avoid\w*|instead of|rather than|in place of|without|forbid\w*|denied"
    r"|denies|blocked|blocks|prohibited|wrong|bad|incorrect|anti-?patterns?|mistakes?)\b"
    r"|n['’]ts?\b|[❌🚫⛔✗]"
)
_RULED_OUT = _words(
    r"^[^,]{0,60}\b(?:is|are|be|gets?) (?:\w+ )?(?:denied|blocked|forbidden|refused|not allowed)"
    r"|^\W*(?:never|denied|blocked|forbidden)\W*$"
)
_FOR_A_PERSON = _words(
    rf"\b(?:ask|tell|have|let|for)\w* (?:the |a )?{_PERSON}\b|\bsuggest"
    rf"|\b{_PERSON} (?:then |can |may |must |should |will )?(?:run|add|edit|type|change|do|answer)"
)
# In "If the tests do not fail, run X", the `not` says nothing against X.
_ASIDE = _words(
    r"^\W*(?:if|when|once|after|before|unless|instead of|rather than|without|to avoid)\b[^,]*,"
    r"|\b(?:do not|don['’]t|never) forget\b|^.*\binstead[,:]?(?! of)"
)
_RUN = _words(
    r"(?:\b(?:run|running|execute|use|using|call|type|invoke|with|via|then|do|first|always)"
    r"[*_: ]*|:[*_ ]*)(?:the (?:command |tool )?)?(?:`x*`[, ]*(?:and |or |then )*)*$"
)
_EDIT = _words(
    r"(?:^|[,:] |\b(?:and|then|always|must|should|first) )[*_]*(?:(?:edit|update|modify|overwrite"
    r"|delete|change|create)|(?:write|append|add|save|record|log|put)\b[^`,]{0,60}\b(?:to|in|into))"
    r"(?: the| your)?(?: file)?$"
)
_THROUGH_A_TOOL = _words(r"^(?:only )?(?:with|through|via|using|by)\b")


@dataclass(frozen=True)
class Instruction:
    """`text` starts at `line`. With no `shell`, it is the name of a tool."""

    line: int
    text: str
    shell: str = "bash"


def _is_not_an_instruction(text: str) -> bool:
    text = _ASIDE.sub("", text.strip())
    return bool(_AGAINST.search(text) or _FOR_A_PERSON.search(text))


def _script(passage: Passage) -> str:
    """A fence's commands, without prompts, output or what a comment marks as wrong."""
    lines = passage.text.split("\n")
    if any(line.startswith("$ ") for line in lines):
        lines = [line[2:] if line.startswith("$ ") else "" for line in lines]
    kept, wrong = [], False
    for line in lines:
        code, _, comment = f" {line}".partition(" #")
        if not code.strip():
            wrong = _is_not_an_instruction(comment)
        kept.append("" if wrong or _is_not_an_instruction(comment) else line)
    return "\n".join(kept)


def _inline(passage: Passage) -> Iterator[Instruction]:
    text = markdown_passages.masked(passage.text)
    spans = [
        (span, " ".join(span[2].split())) for span in markdown_passages.SPAN.finditer(passage.text)
    ]
    for span, code in [*spans, *[(bare, bare[0]) for bare in _BARE.finditer(text)]]:
        before, after = markdown_passages.sentence_around(text, *span.span())
        if _is_not_an_instruction(before) or _RULED_OUT.search(after):
            continue
        line = passage.line_at(span.start())
        if _EDIT.search(before) and " " not in code:
            if not _THROUGH_A_TOOL.search(after):
                yield Instruction(line, f"echo > {shlex.quote(_PLACEHOLDER.sub('NAME', code))}")
        elif _RUN.search(f"{before} ") or (passage.is_item and not before and not after):
            yield Instruction(line, _PLACEHOLDER.sub("NAME", code))
            if _TOOL.fullmatch(code):
                yield Instruction(line, code, shell="")


def find_instructions(passages: list[Passage]) -> Iterator[Instruction]:
    for passage in passages:
        if _is_not_an_instruction(passage.heading) or _is_not_an_instruction(passage.lead):
            continue
        if passage.language is None:
            yield from _inline(passage)
        elif passage.language in (*markdown_passages.SHELLS, *markdown_passages.POWERSHELLS):
            shell = "bash" if passage.language in markdown_passages.SHELLS else "powershell"
            yield Instruction(passage.line, _PLACEHOLDER.sub("NAME", _script(passage)), shell)
