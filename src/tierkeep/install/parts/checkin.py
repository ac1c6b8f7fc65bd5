"""`checkin` and `tasks`."""

from __future__ import annotations

from tierkeep.fleet.errands import permissions_from
from tierkeep.install.draft import Draft, seconds
from tierkeep.install.parts.data import agent_name
from tierkeep.policy.compiled import CheckinSection


def add_to(draft: Draft) -> None:
    if draft.given("tasks") is not None:
        draft.parts["tasks"] = draft.given("tasks")
    if not draft.given("checkin"):
        return
    given = draft.given("checkin").copy()
    timeout = given.pop("timeout", None)
    part: CheckinSection = given
    if timeout:
        part["seconds"] = seconds(timeout)
    for index, name in enumerate(part.get("exclude", [])):
        agent_name(draft, ["checkin", "exclude", index], name)
    try:
        permissions_from(part.get("permissions"))
    except ValueError as error:
        raise draft.file.refusal(["checkin", "permissions"], f"{error}.") from None
    draft.parts["checkin"] = part
