"""Ending what is left of a step. Its processes are known by the secret that they inherited."""

from __future__ import annotations

import os
import re

from tierkeep.features.pipelines import step_claims
from tierkeep.workspace import process_table, processes

_TIMEOUT_SECONDS = 30
_SECRET = re.compile(rf"(?:^|[\0 ]){step_claims.VARIABLE}=(\w+)".encode())


def _processes_with_seal(seal: str) -> list[int]:
    return [
        process
        for process, variables in process_table.environments().items()
        if process != os.getpid()
        and any(
            step_claims.seal_of(secret.decode()) == seal for secret in _SECRET.findall(variables)
        )
    ]


def end(seal: str) -> bool:
    """Returns whether none is left."""
    return processes.end_all(lambda: _processes_with_seal(seal), timeout=_TIMEOUT_SECONDS)
