"""Compiles the `checkin` section of policy.yml."""

from __future__ import annotations

from tierkeep.features.governed_data.policy_section import agent_name
from tierkeep.features.unattended.agent_run import parse_permissions
from tierkeep.policy.compiled import CheckinSection
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.workspace import clock


def add_to(builder: PolicyBuilder) -> None:
    if not builder.setting("checkin"):
        return
    given = builder.setting("checkin").copy()
    timeout = given.pop("timeout", None)
    section: CheckinSection = given
    if timeout:
        section["seconds"] = clock.parse_duration(timeout)
    for index, name in enumerate(section.get("exclude", [])):
        agent_name(builder, ["checkin", "exclude", index], name)
    try:
        parse_permissions(section.get("permissions"))
    except ValueError as error:
        raise builder.file.refusal(["checkin", "permissions"], f"{error}.") from None
    builder.sections["checkin"] = section
