"""Saves a summary for a run that had to save and did not, so the next run knows what it did."""

from __future__ import annotations

import time
from collections.abc import Sequence

from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.memory.caller import Caller
from tierkeep.tools import dispatch
from tierkeep.workspace import clock, session_state
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_MAX_REPLY, _MAX_ACTIONS = 700, 500
_ENDINGS = {"ok": "saved nothing", "failed": "failed", "timed-out": "timed out"}


def _abridge(text: str, max_length: int) -> str:
    """Cut out the middle, since an answer's conclusion is at its start or its end."""
    line = one_line(text, 200_000)
    return (
        line
        if len(line) <= max_length
        else f"{line[: max_length // 2]} ... {line[-max_length // 2 :]}"
    )


def save(repo: Repo, agent: str, session: str, result: RunResult, actions: Sequence[str]) -> str:
    """Returns an error message, or '' on success."""
    if result.status == "ok" and session_state.snapshot(repo, session).called_memory_save:
        return ""
    now = time.time()
    summary = f"The unattended run at {clock.stamp(now)} {_ENDINGS[result.status]}."
    parts = [summary]
    if result.reply:
        parts.append(f"It answered: {_abridge(result.reply, _MAX_REPLY)}")
    if actions:
        parts.append(f"It tried: {_abridge('; '.join(actions), _MAX_ACTIONS)}")
    entry = {"section": "Current State", "text": " ".join(parts), "expires": "7d"}
    caller = Caller(agent, session, session_state.snapshot(repo, session).run_id)
    # The run's own words may make the save fail, so the second try has only the summary.
    attempts = [{"add": [entry]}, {}] if len(parts) > 1 else [{}]
    for arguments in attempts:
        saved = dispatch.call_without_rules(
            repo, "memory_save", {"summary": summary, **arguments}, caller, now
        )
        if "error" not in saved:
            return ""
    return f"The run could not be recorded in memory: {saved['error']}"
