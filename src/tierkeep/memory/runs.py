"""Run records: what each run that saves leaves behind."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.memory.caller import Caller
    from tierkeep.memory.store import Memory
    from tierkeep.workspace.journal import Change


def record(memory: Memory, caller: Caller, asked: dict[str, Any], now: float) -> list[Change]:
    return []
