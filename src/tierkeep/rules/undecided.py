"""Three-valued logic for conditions: true, false, or the exception Undecided."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import TypeVar

    Item = TypeVar("Item")


class Undecided(Exception):
    """A condition could not be evaluated. The message says why."""


def any_of(test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    """Like `any`. Raises Undecided only if an item is undecided and none is true."""
    undecided = None
    for item in items:
        try:
            if test(item):
                return True
        except Undecided as error:
            undecided = undecided or error
    if undecided:
        raise undecided
    return False


def all_of(test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    """Like `all`. Raises Undecided only if an item is undecided and none is false."""
    return not any_of(lambda item: not test(item), items)
