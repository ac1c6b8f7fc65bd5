"""`approvals`: how long a request waits, and who is told. And `safety.fast_ageing`."""

from __future__ import annotations

from tierkeep.policy.compiled import ApprovalsSection
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.workspace import clock

_RECENT_HOURS = 2


def add_to(draft: PolicyBuilder) -> None:
    _approvals(draft)
    _fast_ageing(draft)


def _fast_ageing(draft: PolicyBuilder) -> None:
    given = (draft.setting("safety") or {}).get("fast_ageing")
    if given is True or isinstance(given, dict):
        own = {} if given is True else given
        recent = own.get("hours", _RECENT_HOURS) * clock.HOUR
        draft.sections["fast_ageing"] = {"topics": own.get("topics") or [], "seconds": recent}


def _approvals(draft: PolicyBuilder) -> None:
    given = draft.setting("approvals")
    if not given:
        return
    part: ApprovalsSection = given.copy()
    if "timeout" in given:
        part["timeout"] = clock.parse_duration(given["timeout"])
    draft.sections["approvals"] = part
    if part.get("clarifications", True):
        draft.tools.add("request_clarification")
