"""Confines an error, such as an unreadable file, to its own part of a page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tierkeep.workspace.errors import Refusal, describe_os_error

T = TypeVar("T")


@dataclass(frozen=True)
class Broken:
    cause: str


def cause_of(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, OSError):
        return describe_os_error(error)
    return f"Tierkeep did not expect this, so please report it. {type(error).__name__}: {error}"


def attempt(work: Callable[[], T]) -> T | Broken:
    try:
        return work()
    except Exception as error:
        return Broken(cause_of(error))
