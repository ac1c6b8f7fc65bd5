"""The globs of a workflow. Unlike gitignore's, they match a whole path from the root."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from tierkeep.policy.compiled import ChangeFilters

_IGNORE_KEYS: dict[str, Literal["paths-ignore", "branches-ignore", "tags-ignore"]] = {
    "paths": "paths-ignore",
    "branches": "branches-ignore",
    "tags": "tags-ignore",
}


def _wildcard_matches(pattern: str, text: str) -> bool:
    """A star stands for any text, slashes too."""
    if "?" in pattern or "[" in pattern:
        from fnmatch import fnmatchcase

        return fnmatchcase(text, pattern)
    if "*" not in pattern:
        return pattern == text
    from tierkeep.policy.model import match_wildcard

    return match_wildcard(pattern, text) if text else not pattern.strip("*")


def _glob_matches(pattern: str, path: str) -> bool:
    """A star stays within one name, and `**` stands for any number of folders."""
    names = path.split("/")
    reached = {0}
    for step in pattern.split("/"):
        if step == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and _wildcard_matches(step, names[at])}
        if not reached:
            return False
    return len(names) in reached


def _list_matches(patterns: list[str], name: str, fold: bool) -> bool:
    """The last match decides, and one that starts with `!` takes a name out again."""
    for pattern in reversed(patterns):
        bare = pattern.removeprefix("!")
        if _glob_matches(bare.lower(), name.lower()) if fold else _glob_matches(bare, name):
            return bare == pattern
    return bool(patterns) and all(pattern[0] == "!" for pattern in patterns)


def _passes_filter(
    filters: ChangeFilters, key: Literal["paths", "branches", "tags"], name: str, fold: bool = False
) -> bool:
    """Whether a name passes a trigger's `KEY` and `KEY-ignore`."""
    wanted, ignored = filters.get(key), filters.get(_IGNORE_KEYS[key], [])
    return (not wanted or _list_matches(wanted, name, fold)) and not _list_matches(ignored, name, fold)
