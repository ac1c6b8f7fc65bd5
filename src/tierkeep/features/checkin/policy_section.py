"""Compiles the `checkin` section of policy.yml."""

from __future__ import annotations

from tierkeep.features.data.policy_section import agent_name
from tierkeep.features.unattended.agent_run import parse_permissions
from tierkeep.policy.compiled import CheckinSection
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.workspace import clock


def add_to(draft: PolicyBuilder) -> None:
    if not draft.setting("checkin"):
        return
    given = draft.setting("checkin").copy()
    timeout = given.pop("timeout", None)
    part: CheckinSection = given
    if timeout:
        part["seconds"] = clock.parse_duration(timeout)
    for index, name in enumerate(part.get("exclude", [])):
        agent_name(draft, ["checkin", "exclude", index], name)
    try:
        parse_permissions(part.get("permissions"))
    except ValueError as error:
        raise draft.file.refusal(["checkin", "permissions"], f"{error}.") from None
    draft.sections["checkin"] = part
