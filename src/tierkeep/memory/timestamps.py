"""The "Last updated" line of a memory file, as people write it."""

from __future__ import annotations

from tierkeep.workspace import clock

_LABEL = "last updated"
_DECORATION = " \t*_`>:#-"
_EMPHASIS = "*_`"


def has_updated_label(line: str) -> bool:
    """Whether a line has the form `**Last updated:** ...`."""
    return clock.plain_spaces(line).lstrip(_DECORATION)[: len(_LABEL)].lower() == _LABEL


def updated_remark(line: str) -> str:
    """Return what a person wrote on the Last Updated line, apart from its label and date."""
    text = clock.plain_spaces(line).strip().lstrip("> ")
    emphasis = text[: len(text) - len(text.lstrip(_EMPHASIS))]
    if emphasis and text.count(emphasis) == 2:
        text = text.removesuffix(emphasis)
    if has_updated_label(text):
        text = text.lstrip(_DECORATION)[len(_LABEL) :]
    text = text.lstrip(_DECORATION)
    if found := clock.find_date(text):
        before, after = text[: found[1]].rstrip(_DECORATION), text[found[2] :].lstrip(_EMPHASIS)
        text = f"{before} {after.lstrip()}"
    return text.strip()
