"""The answer that is neither yes nor no, and `any` and `all` that allow for it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import TypeVar

    Item = TypeVar("Item")


class Undecided(Exception):
    """A condition can be called neither met nor unmet. The message says why."""


def _first(wanted: bool, test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    doubt = None
    for item in items:
        try:
            if test(item) == wanted:
                return True
        except Undecided as error:
            doubt = doubt or error
    if doubt:
        raise doubt
    return False


def any_of(test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    """`any`, where one yes outweighs a doubt."""
    return _first(True, test, items)


def all_of(test: Callable[[Item], bool], items: Iterable[Item]) -> bool:
    """`all`, where one no outweighs a doubt."""
    return not _first(False, test, items)
