"""Text that tries to make a model drop its rules."""

from __future__ import annotations


def find(text: str) -> tuple[str, int] | None:
    """What kind of attempt a text holds, and where it starts."""
    return None
