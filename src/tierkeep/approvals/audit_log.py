"""The audit log: the journal's lines about what was denied, restored, requested and answered."""

from __future__ import annotations

import contextlib
from typing import Any

from tierkeep.approvals import requests
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_REVIEW_KINDS = ("plan", "review", "safety-review")
_VERDICTS = {"approve": "approves ", "changes": "asks for changes to "}
_KINDS = (
    "denial", "ask", "rollback", "report", "git-report", "fault", "answer", "grant-used",
    "fallback", "reopened", "withdrawn", "tampering", "notified", "notify-failed", "notify-held",
    *_REVIEW_KINDS, "pipeline", "cron",
)  # fmt: skip
_TEXT_KEYS = ("summary", "subject", "answer", "reply", "cause")


def _describe_review(line: dict[str, Any]) -> str:
    names = line.get("changes", [])
    files = ", ".join(names[:3]) + (" and others" if len(names) > 3 else "")
    verdict = _VERDICTS.get(line.get("verdict", ""), "")
    return ": ".join(filter(None, [verdict + files, line.get("text")]))


def describe(line: dict[str, Any]) -> str:
    if line["kind"] in _REVIEW_KINDS:
        return _describe_review(line)
    parts = [f"{subject} ({rule})" for rule, subject in line.get("rules", {}).items()]
    parts += [*line.get("changes", ()), *[line.get(name, "") for name in _TEXT_KEYS]]
    if line["kind"] == "fallback":
        parts.append(line.get("fallback", ""))
    return ", ".join(filter(None, parts))


def is_audit_event(line: dict[str, Any]) -> bool:
    """A request with no `type` is left out, since its denial or rollback already names it."""
    return line.get("kind") in _KINDS or (line.get("kind") == "request" and "type" in line)


def read_events(repo: Repo, now: float) -> list[dict[str, Any]]:
    """Return the audit log, oldest first, after logging any requests that have timed out."""
    with contextlib.suppress(OSError, Refusal):  # Reading must work on a read-only disk.
        requests.unreported(repo, now)
    return list(filter(is_audit_event, journal.lines(repo)))
