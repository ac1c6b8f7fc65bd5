"""What the hooks and the tools know of a run that Tierkeep started, with nobody to ask."""

from __future__ import annotations

import os

AGENT = "TIERKEEP_RUN_AGENT"
# A session that the run starts in a shell inherits all of these, and is told apart by its id.
SESSION = "TIERKEEP_RUN_SESSION"
MUST_SAVE = "TIERKEEP_RUN_MUST_SAVE"
PROMPT_FILE = "TIERKEEP_RUN_PROMPT_FILE"
# The host gets this for a prompt, and our hook puts the real one in its place. So a session
# without our hooks never learns what it was to do.
STAND_IN = "Tierkeep's hooks did not deliver this run's prompt. Use no tool, and stop at once."


def agent() -> str | None:
    return os.environ.get(AGENT) or None


def agent_of(session: str) -> str | None:
    return agent() if os.environ.get(SESSION) == session else None


def must_save(session: str) -> bool:
    return bool(agent_of(session) and os.environ.get(MUST_SAVE))


def prompt_for(session: str, given: str) -> str | None:
    if STAND_IN not in given or not agent_of(session):
        return None
    with open(os.environ[PROMPT_FILE], "rb") as file:
        return given.replace(STAND_IN, file.read().decode(), 1)
