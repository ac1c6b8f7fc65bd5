"""Keeping a person's commands from an agent's scripts, inside which the hook cannot see them."""

from __future__ import annotations

import os

from tierkeep.workspace.errors import Refusal


def only_a_person(does: str, instead: str = "Run this in a terminal outside Copilot.") -> None:
    if "COPILOT_AGENT_SESSION_ID" in os.environ:
        raise Refusal(f"Only a person {does}. {instead}")
