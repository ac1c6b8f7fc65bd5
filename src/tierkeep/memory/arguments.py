"""The validated arguments of memory_save and memory_promote.

Hooks save too and must not import `typing`, so import this module only under TYPE_CHECKING.
"""

from typing import TypedDict


class EntryChange(TypedDict, total=False):
    """An item of `add`, which names a `section`, or of `replace`, which names an `id`."""

    section: str
    id: str
    text: str
    cites: list[str]
    expires: str
    avoid: str
    instead: str
    share: bool


class SaveArguments(TypedDict, total=False):
    summary: str
    add: list[EntryChange]
    replace: list[EntryChange]
    remove: list[str]
    confirm: list[str]
    unshare: list[str]
    share: list[str]  # No tool accepts this. It comes from `tierkeep share ID`.
    move: list[EntryChange]  # No tool accepts this. It comes from a proposal that was approved.
    next: list[str]
    delta: str
    tags: list[str]


class PromoteArguments(TypedDict, total=False):
    kind: str
    id: str
    text: str
    reason: str
    share: bool
    cites: list[str]
