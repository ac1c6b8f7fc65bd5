"""Recording a run that owed a save and made none, so that the next one knows what was done."""

from __future__ import annotations

import time
from collections.abc import Sequence

from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.memory.caller import Caller
from tierkeep.tools import dispatch
from tierkeep.workspace import clock, session_state
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_LONGEST_ANSWER, _LONGEST_DEEDS = 700, 500
_ENDINGS = {"ok": "saved nothing", "failed": "failed", "timed-out": "timed out"}


def _ends(text: str, most: int) -> str:
    """An answer's verdict is at its start or at its end."""
    line = one_line(text, 200_000)
    return line if len(line) <= most else f"{line[: most // 2]} ... {line[-most // 2 :]}"


def save(repo: Repo, agent: str, session: str, outcome: RunResult, deeds: Sequence[str]) -> str:
    """Returns why it could not, or ''."""
    if outcome.status == "ok" and session_state.snapshot(repo, session).called_memory_save:
        return ""
    now = time.time()
    summary = f"The unattended run at {clock.stamp(now)} {_ENDINGS[outcome.status]}."
    parts = [summary]
    if outcome.reply:
        parts.append(f"It answered: {_ends(outcome.reply, _LONGEST_ANSWER)}")
    if deeds:
        parts.append(f"It tried: {_ends('; '.join(deeds), _LONGEST_DEEDS)}")
    whole = {"section": "Current State", "text": " ".join(parts), "expires": "7d"}
    who = Caller(agent, session, session_state.snapshot(repo, session).run_id)
    result: dict[str, object] = {}
    # What it said may be what a save refuses. That it ran is still worth knowing.
    for arguments in [{"add": [whole]}] * (len(parts) > 1) + [{}]:
        result = dispatch.dispatch(repo, "memory_save", {"summary": summary, **arguments}, who, now)
        if "error" not in result:
            return ""
    return f"The run could not be recorded in memory: {result['error']}"
