"""Compiles the policy section `approvals`, and the key `safety.fast_ageing`."""

from __future__ import annotations

from tierkeep.policy.compiled import ApprovalsSection
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.workspace import clock

_RECENT_HOURS = 2


def add_to(builder: PolicyBuilder) -> None:
    _approvals(builder)
    _fast_ageing(builder)


def _fast_ageing(builder: PolicyBuilder) -> None:
    given = (builder.setting("safety") or {}).get("fast_ageing")
    if given is True or isinstance(given, dict):
        settings = {} if given is True else given
        recent = settings.get("hours", _RECENT_HOURS) * clock.HOUR
        builder.sections["fast_ageing"] = {
            "topics": settings.get("topics") or [],
            "seconds": recent,
        }


def _approvals(builder: PolicyBuilder) -> None:
    given = builder.setting("approvals")
    if not given:
        return
    section: ApprovalsSection = given.copy()
    if "timeout" in given:
        section["timeout"] = clock.parse_duration(given["timeout"])
    builder.sections["approvals"] = section
    if section.get("clarifications", True):
        builder.tools.add("request_clarification")
