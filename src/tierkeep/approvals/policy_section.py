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


def _quiet_hours(builder: PolicyBuilder, given: dict[str, str | int]) -> dict[str, str]:
    from zoneinfo import ZoneInfo

    hours = {key: str(value) for key, value in given.items()}
    for key in ("from", "to"):
        if isinstance(minutes := given[key], int):  # Without quotes, YAML reads 22:30 as 1,350.
            hours[key] = f"{minutes // 60}:{minutes % 60:02}"
        hours[key] = hours[key].zfill(5)
    try:
        ZoneInfo(hours.get("timezone", "UTC"))
    except (LookupError, ValueError, OSError):
        problem = "`timezone` must be the name of one, such as Europe/Paris."
        raise builder.file.refusal(["approvals", "quiet_hours", "timezone"], problem) from None
    return hours


def _approvals(builder: PolicyBuilder) -> None:
    given = builder.setting("approvals")
    if not given:
        return
    section: ApprovalsSection = given.copy()
    if "timeout" in given:
        section["timeout"] = clock.parse_duration(given["timeout"])
    if hours := given.get("quiet_hours"):
        section["quiet_hours"] = _quiet_hours(builder, hours)
    builder.sections["approvals"] = section
    if section.get("clarifications", True):
        builder.tools.add("request_clarification")
