"""The environment variables that tell hooks and tools about an unattended run."""

from __future__ import annotations

import os

AGENT = "TIERKEEP_RUN_AGENT"
# A session that the run starts in a shell inherits all of these, and is told apart by its id.
SESSION = "TIERKEEP_RUN_SESSION"
MUST_SAVE = "TIERKEEP_RUN_MUST_SAVE"
PROMPT_FILE = "TIERKEEP_RUN_PROMPT_FILE"
# The host is given this placeholder as the prompt, and our hook replaces it with the real one.
# So a session that runs without our hooks never learns its task.
PLACEHOLDER_PROMPT = (
    "Tierkeep's hooks did not deliver this run's prompt. Use no tool, and stop at once."
)


def agent() -> str | None:
    return os.environ.get(AGENT) or None


def agent_of(session: str) -> str | None:
    return agent() if os.environ.get(SESSION) == session else None


def must_save(session: str) -> bool:
    return bool(agent_of(session) and os.environ.get(MUST_SAVE))


def prompt_for(session: str, submitted: str) -> str | None:
    if PLACEHOLDER_PROMPT not in submitted or not agent_of(session):
        return None
    with open(os.environ[PROMPT_FILE], "rb") as file:
        return submitted.replace(PLACEHOLDER_PROMPT, file.read().decode(), 1)
