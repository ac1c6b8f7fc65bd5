"""Gitignore patterns, in the form that `policy.model.PathRule` reads."""

from __future__ import annotations

import re
from typing import Any

from pathspec import GitIgnoreSpec

from tierkeep.policy.compiled import PathAction, PathGroup, Pattern

# More of them in one pattern could make a match take seconds.
MAX_STARS = 6
_WILD = re.compile(r"\\(.)|(\[[!^]?\]?[^]]*\]|[*?])|(.)", re.DOTALL)


def _literal_runs(pattern: str) -> list[str]:
    """The plain text between a pattern's wildcards."""
    runs = [""]
    for escaped, wild, plain in _WILD.findall(pattern):
        if wild:
            runs.append("")
        runs[-1] += escaped or plain
    return runs


def pattern(text: str, action: PathAction) -> Pattern:
    """Raises ValueError for what is no pattern."""
    if len(re.findall(r"\*+", text)) > MAX_STARS:
        raise ValueError(f"it has more than {MAX_STARS} stars")
    if not text.isprintable():
        raise ValueError("it holds a line break or a hidden character")
    if re.search(r"\\\w", text) or re.search(r"(^!?|/)\.\.(/|$)", text):
        raise ValueError("write paths from the repository's root, with forward slashes")
    text = re.sub(r"^(!?)\./", r"\1/", text.strip())  # which git itself would never match
    try:
        # To git `a/**/` means the folders in a. pathspec would take a's files too.
        compiled = GitIgnoreSpec.from_lines([re.sub(r"(/\*\*)+/$", "/*/", text)]).patterns
    except re.error as error:
        raise ValueError(str(error)) from None
    regex = getattr(compiled[0], "regex", None) if compiled else None
    if regex is None:
        raise ValueError("it matches nothing")
    bare = text.removeprefix("!")
    runs = _literal_runs(bare.strip("/"))
    anchor = runs[0] if len(runs) == 1 else runs[0].rpartition("/")[0]
    if not compiled[0].include:
        action = "keep" if action == "allow" else "allow"
    return {
        "action": action,
        "pattern": text,
        "regex": regex.pattern,
        "needle": max([run.strip("/") for run in runs], key=len),
        "anchor": anchor if "/" in bare.rstrip("/") else "",
    }


def group(about: dict[str, Any], patterns: list[Pattern]) -> PathGroup:
    return {
        "name": about["name"],
        "what": about["what"],
        "files_only": about.get("files_only", False),
        "by_hand_only": about.get("by_hand_only", False),
        "patterns": patterns,
    }
