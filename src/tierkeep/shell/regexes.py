"""Matching of simple regexes, by translating them to globs so that it cannot backtrack."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.patterns import Pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import Analysis

_MAX_SOURCE = 200
_MAX_TEXT = 300
_SHORTHANDS = {"d": "[0-9]", "w": "[a-zA-Z0-9_]", "s": "[ \t]"}


def whole_match(analysis: Analysis, source: str, text: str, extended: bool) -> bool | None:
    """Whether the regex matches all of `text`, or None if it is too complex to translate."""
    return search(analysis, "^" + source.removeprefix("^").removesuffix("$") + "$", text, extended)


def search(analysis: Analysis, source: str, text: str, extended: bool) -> bool | None:
    if len(source) > _MAX_SOURCE or len(text) > _MAX_TEXT or UNKNOWN in source + text:
        return None
    if not analysis.spend(1 + len(source) * len(text) // 200):
        return None
    patterns = _translate(source, extended)
    return None if patterns is None else any(Pattern(each).matches(text) for each in patterns)


def _translate(source: str, extended: bool) -> list[str] | None:
    branches: list[list[str]] = [["*"]]
    grouped = False
    pos = 0
    while pos < len(source):
        pieces = branches[-1]
        escaped = source[pos] == "\\"
        pos += 2 if escaped else 1
        character = source[pos - 1 : pos]
        if character in "()|+?{" and escaped != extended:
            if character == "{" or (character == "(" and grouped):
                return None
            if character == "|" and not grouped:
                branches.append(["*"])
            elif character in "+?":
                if grouped or pieces[-1][-1:] == ")":
                    return None
                pieces[-1] = f"{character}({pieces[-1]})"
            else:
                grouped = character != ")"
                pieces.append("@(" if character == "(" else character)
        elif escaped:
            if character.isalnum() and character not in _SHORTHANDS:
                return None
            pieces.append(_SHORTHANDS.get(character, "\\" + character))
        elif character == "*":
            if pieces[-1] != "?" and (grouped or pieces[-1][-1:] == ")"):
                return None
            pieces[-1] = "*" if pieces[-1] == "?" else f"*({pieces[-1]})"
        elif character == "[":
            end = source.find("]", pos + 1) + 1
            if not end or source.startswith("[:", pos):
                return None
            pieces.append(source[pos - 1 : end])
            pos = end
        elif character in "^$":
            if grouped:
                return None
            pieces[:] = [""] if character == "^" else [*pieces, ""]
        else:
            pieces.append("?" if character == "." else "\\" + character)
    return ["".join(pieces) + ("*" if pieces[-1] else "") for pieces in branches]
