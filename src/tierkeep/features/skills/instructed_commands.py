"""The commands and edits that a skill tells an agent to make, and not those that it mentions."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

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
# What leads up to a code span, and the spans before it in the same list.
_LEAD = r"(?:the (?:command |tool )?)?(?:`x*`[, ]*(?:and |or |then )*)*$"
_RUN = _words(rf"\b(?:run|running|execute|type|invoke)[*_: ]*{_LEAD}")
_USE = _words(rf"\b(?:use|using|call|with|via|then|do|first|always)[*_: ]*{_LEAD}")
_LABEL = _words(rf":[*_ ]*{_LEAD}")
# After a label such as "Search terms:", or in a list with commas, a span is only being named.
_NAMES_THINGS = _words(
    r"\b(?:terms?|words?|keywords?|phrases?|triggers?|patterns?|names?|labels?|tags?|topics?"
    r"|outputs?|errors?|messages?|titles?|values?)[*_ ]*:[*_ ]*$|`,$"
)
_NAMES_COMMANDS = _words(r"\b(?:commands?|steps?)[*_ ]*:")
# A program's name or path, or a variable that is set for it.
_PROGRAM = re.compile(
    r"[ (]*(?:[A-Za-z_]\w*=|(?:[a-z_.~/$][\w.~/${}+-]*(?<![/.])|[A-Z][a-z]+-[A-Z]\w+)(?:[\s;|]|$))"
)
# A line of a folder tree or a diagram.
_DRAWING = re.compile(r"[\s|]*(?:[\u2190-\u21ff\u2500-\u25ff]|[|+`\\]--)")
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


@lru_cache(maxsize=1024)  # Many passages have one heading.
def _is_not_an_instruction(text: str) -> bool:
    text = _ASIDE.sub("", text.strip())
    return bool(_AGAINST.search(text) or _FOR_A_PERSON.search(text))


def _is_script(lines: list[str]) -> bool:
    """Whether a fence with no language holds commands, and not prose, output or a drawing."""
    code = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    if not code or any(map(_DRAWING.match, code)):
        return False
    # A here-document or a long message may hold anything, so only the first line is judged.
    return bool(_PROGRAM.match(code[0]))


def _script(passage: Passage) -> str:
    """A fence's commands, without prompts, output, comments or what a comment marks as wrong."""
    lines = passage.text.split("\n")
    if any(line.startswith("$ ") for line in lines):
        lines = [line[2:] if line.startswith("$ ") else "" for line in lines]
    elif not passage.language and not _is_script(lines):
        return ""
    kept, wrong = [], False
    for line in lines:
        code, _, comment = f" {line}".partition(" #")
        if code.count('"') % 2 or code.count("'") % 2:  # That `#` is inside quotes.
            code, comment = f" {line}", ""
        if not code.strip():
            wrong = _is_not_an_instruction(comment)
        is_left_out = wrong or _is_not_an_instruction(comment) or _DRAWING.match(code)
        kept.append("" if is_left_out else code[1:])
    return "\n".join(kept)


def _is_offered(passage: Passage, before: str, after: str) -> bool:
    """Whether a span is held out for use, though no verb says to run it."""
    if _USE.search(f"{before} "):
        return True
    if _LABEL.search(f"{before} "):
        is_named = _NAMES_THINGS.search(before) or after.startswith(", `")
        return not is_named or bool(_NAMES_COMMANDS.search(before))
    is_alone = passage.is_item and not before and not after
    return is_alone and not _NAMES_THINGS.search(passage.lead.strip())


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
        elif (is_run := _RUN.search(f"{before} ")) or _is_offered(passage, before, after):
            # "Use `sqlite`" names a thing, where "run `sqlite`" and "use `sqlite a.db`" run one.
            if is_run or (_PROGRAM.match(code) and (" " in code or code.startswith("./"))):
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
            if (script := _script(passage)).strip():
                yield Instruction(passage.line, _PLACEHOLDER.sub("NAME", script), shell)
