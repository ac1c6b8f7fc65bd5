"""The handler of data_write."""

from __future__ import annotations

from typing import Any

from tierkeep.governance import data
from tierkeep.governance.documents import pointers
from tierkeep.tools.calling import Call
from tierkeep.workspace.errors import Refusal


def write(call: Call, arguments: dict[str, Any]) -> dict[str, object]:
    if ("value" in arguments) == bool(arguments.get("edits")):
        raise Refusal("Nothing was written. Give either `edits` or the whole new `value`.")
    if not isinstance(arguments.get("value", {}), (dict, list)):
        # Models send JSON as text at times, which would replace all of the data.
        raise Refusal(
            "Nothing was written. `value` must be an object or an array, not text of one."
        )
    edits = arguments.get("edits") or [{"op": "set", "at": "", "value": arguments["value"]}]
    name, changed = data.update(
        call.repo,
        call.policy,
        call.caller.agent,
        arguments["path"],
        pointers.steps(edits),
        call.now,
        drop_comments=arguments.get("drop_comments", False),
    )
    return {"path": name, "changed": changed}
