"""What Copilot's transcript says of a call that a person was asked to permit, or stopped.

No hook reports a refusal, and none runs after Esc. The transcript is undocumented,
so where it is absent or unreadable, nothing is learned from it.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tierkeep.hosts.event import ToolCall
from tierkeep.hosts.tool_calls import key_of
from tierkeep.workspace import clock
from tierkeep.workspace.open_calls import OpenCall

_TAIL_BYTES = 4 << 20
_EVENTS = (b'"tool.execution_', b'"permission.', b'"abort"')
# Copilot writes the transcript in batches, about a tenth of a second late.
_LONGEST_WAIT = 1.0
# A file's time is taken from a coarser clock than the transcript's.
_CLOCK_MARGIN = 0.02
_TIME_TO_DIE = 1.0


@dataclass
class _Attempt:
    """One use of a tool, as the transcript has it."""

    key: str
    started: float
    ended: float | None = None
    is_waiting: bool = False
    was_denied: bool = False
    approved_at: float = 0.0
    stopped_at: float = 0.0


def _events(path: str) -> Iterator[tuple[str, float, dict[str, Any]]]:
    with open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - _TAIL_BYTES, 0))
        lines = [line for line in file if any(kind in line[:100] for kind in _EVENTS)]
    for line in lines:
        try:
            event = json.loads(line)
        except ValueError:
            continue  # The first line and the last may be cut.
        yield event["type"], clock.parse(event["timestamp"]) or 0.0, event["data"]


def _attempts(call: OpenCall) -> list[_Attempt]:
    """Those that may be this call. There are several if the model made it twice at once."""
    attempts: dict[str, _Attempt] = {}
    for kind, at, data in _events(os.path.join(os.path.dirname(call.host), "events.jsonl")):
        call_id = data.get("permissionRequest", data).get("toolCallId")
        attempt = attempts.get(call_id)
        if kind == "tool.execution_start":
            key = key_of([ToolCall(data["toolName"], data.get("arguments"))])
            attempts[call_id] = _Attempt(key, at)
        elif kind == "abort":  # Esc, at which Copilot kills the commands that are running.
            for running in [one for one in attempts.values() if one.ended is None]:
                running.ended, running.stopped_at = at, at + _TIME_TO_DIE
        elif attempt and kind == "tool.execution_complete":
            attempt.ended = at
        elif attempt and kind == "permission.requested":
            attempt.is_waiting = True
        elif attempt and kind == "permission.completed":
            attempt.is_waiting = False
            if data["result"]["kind"].startswith("approved"):
                attempt.approved_at = at
            else:
                attempt.was_denied, attempt.ended = True, at
    return [
        attempt
        for attempt in attempts.values()
        if attempt.key == call.key
        and attempt.started <= call.since <= (attempt.ended or call.since)
    ]


def follow_up(call: OpenCall) -> None:
    """Note on an open call that it was refused, or the times between which it ran."""
    if not call.host or call.background:
        return
    give_up = time.monotonic() + _LONGEST_WAIT
    try:
        attempts = _attempts(call)
        while call.returned and any(a.is_waiting for a in attempts) and time.monotonic() < give_up:
            time.sleep(0.02)
            attempts = _attempts(call)
    except (OSError, LookupError, AttributeError, TypeError):
        return
    if not attempts:
        return
    call.approved_at = min(attempt.approved_at for attempt in attempts) - _CLOCK_MARGIN
    if not call.returned:
        # A question that was still open when Copilot ended was never answered.
        is_over = call.was_cut_short()
        call.refused = all(a.was_denied or (a.is_waiting and is_over) for a in attempts)
        if all(attempt.stopped_at for attempt in attempts):
            call.stopped_at = max(attempt.stopped_at for attempt in attempts)
