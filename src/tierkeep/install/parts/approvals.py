"""`approvals`: how long a request waits, and who is told."""

from __future__ import annotations

from tierkeep.install.draft import Draft, seconds


def add_to(draft: Draft) -> None:
    given = draft.given("approvals")
    if not given:
        return
    part = dict(given)
    if "timeout" in part:
        part["timeout"] = seconds(part["timeout"])
    draft.parts["approvals"] = part
    if part.get("clarifications", True):
        draft.tools.add("request_clarification")
