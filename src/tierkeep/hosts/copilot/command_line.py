"""What the command line of the Copilot CLI that runs a hook says. No payload has it."""

from __future__ import annotations

import os

from tierkeep.hosts.copilot.constants import PROGRAM_NAMES
from tierkeep.workspace import process_table


def prints_only_answers() -> bool:
    """Whether it runs with `--silent`, as for a script that reads it. Windows does not tell."""
    for process in process_table.ancestors():
        words = [os.fsdecode(word) for word in process_table.command_line(process.id)]
        if any(os.path.basename(word).lower() in PROGRAM_NAMES for word in words[:2]):
            return any(word in ("-s", "-sp", "--silent") for word in words)
    return False
