"""What the hooks and the tools know of a run that Tierkeep started, with nobody to ask."""

from __future__ import annotations

import os

AGENT = "TIERKEEP_RUN_AGENT"
# The session that owes a save. One that it starts in a shell inherits this, and owes none.
MUST_SAVE = "TIERKEEP_RUN_MUST_SAVE"


def agent() -> str | None:
    return os.environ.get(AGENT) or None


def must_save(session: str) -> bool:
    return os.environ.get(MUST_SAVE) == session
