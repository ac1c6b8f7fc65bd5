"""Telling the trail and the notify command what went wrong."""

from __future__ import annotations

from tierkeep.approvals import notifications
from tierkeep.policy import current
from tierkeep.workspace import journal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

KIND = "cron"


def send(repo: Repo, subject: str, cause: str, now: float, *, loud: bool, **facts: str) -> None:
    journal.log_event(
        repo, KIND, now, subject=one_line(subject), cause=one_line(cause, 600), **facts
    )
    if loud:
        notifications.send(repo, current.load(repo), subject, f"{subject}. {cause}", now, **facts)
