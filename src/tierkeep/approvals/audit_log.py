"""The audit trail: what the journal says was denied, put back, asked and answered."""

from __future__ import annotations

import contextlib
from typing import Any

from tierkeep.approvals import requests
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_RECORDS = ("plan", "review", "safety-review")
_VERDICTS = {"approve": "approves ", "changes": "asks for changes to "}
_KINDS = (
    *("denial", "ask", "rollback", "report", "git-report", "fault"),
    *(
        "answer",
        "grant-used",
        "fallback",
        "reopened",
        "withdrawn",
        "tampering",
        "notified",
        "notify-failed",
    ),
    *_RECORDS,
    *("pipeline", "cron"),
)
_SAID = ("summary", "subject", "answer", "reply", "cause")


def _of_record(line: dict[str, Any]) -> str:
    names = line.get("changes", [])
    files = ", ".join(names[:3]) + " and others" * (len(names) > 3)
    verdict = _VERDICTS.get(line.get("verdict", ""), "")
    return ": ".join(filter(None, [verdict + files, line.get("text")]))


def describe(line: dict[str, Any]) -> str:
    if line["kind"] in _RECORDS:
        return _of_record(line)
    parts = [f"{subject} ({rule})" for rule, subject in line.get("rules", {}).items()]
    parts += [*line.get("changes", ()), *[line.get(name, "") for name in _SAID]]
    parts += [line.get("fallback", "")] * (line["kind"] == "fallback")
    return ", ".join(filter(None, parts))


def is_audit_event(line: dict[str, Any]) -> bool:
    """A request without a type goes with a denial or a rollback, whose own line names it."""
    return line.get("kind") in _KINDS or (line.get("kind") == "request" and "type" in line)


def read_events(repo: Repo, now: float) -> list[dict[str, Any]]:
    """Oldest first."""
    with contextlib.suppress(OSError, Refusal):  # it can be read where nothing can be written
        requests.unreported(repo, now)
    return list(filter(is_audit_event, journal.lines(repo)))
