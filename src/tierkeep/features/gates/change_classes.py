"""The class of a change, from its size and its paths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from tierkeep.policy.compiled import ChangesSection
from tierkeep.policy.model import matches_patterns
from tierkeep.workspace.text.sanitizer import one_line

ClassName = Literal["small", "medium", "large", "critical"]
_SIZED: Final = ("small", "medium")


class FileChange(NamedTuple):
    """A rename has two `names`. `lines` are those added and removed, and None for a binary."""

    names: tuple[str, ...]
    lines: int | None


class Classification(NamedTuple):
    """`names` are the files that a plan or a review must cover."""

    name: str
    why: str
    needs: list[str]
    names: list[str]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _by_size(part: ChangesSection, counted: Sequence[FileChange]) -> tuple[ClassName, str]:
    lines = sum(change.lines or 0 for change in counted)
    binary = any(change.lines is None for change in counted)
    why = size = f"it changes {_count(len(counted), 'file')} and {_count(lines, 'line')}"
    for name in _SIZED:
        files, under = part[name]["files"], part[name]["lines"]
        if len(counted) > files or lines >= under:
            why = f"{size}, and {name} is at most {_count(files, 'file')} and under {under:,} lines"
        elif binary and name == "small":
            why = "it changes a binary file, whose size in lines is unknown"
        else:
            return name, why
    return "large", why


def classify(part: ChangesSection, changes: Sequence[FileChange]) -> Classification:
    """`part` is the policy's. Case is ignored for critical paths, as some checkouts ignore it."""
    every = [name for change in changes for name in change.names]
    critical = [name for name in every if matches_patterns(part["critical"]["paths"], name, True)]
    counted = [
        c for c in changes if not all(matches_patterns(part["uncounted"], n) for n in c.names)
    ]
    names = list(dict.fromkeys([*critical, *(n for change in counted for n in change.names)]))
    if not names:
        return Classification("small", "it changes nothing that counts", [], [])
    name, why = _by_size(part, counted)
    if critical:
        name, why = "critical", f"it changes {one_line(critical[0])}, a critical path"
    return Classification(name, why, list(dict.fromkeys(part[name]["needs"])), names)
