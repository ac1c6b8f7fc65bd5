"""`checkin` and `tasks`."""

from __future__ import annotations

from tierkeep.install.draft import Draft


def add_to(draft: Draft) -> None:
    pass
