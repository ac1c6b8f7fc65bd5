"""The handler of data_write."""

from __future__ import annotations

from typing import Any

from tierkeep.features.data import governed_files
from tierkeep.tools import validation
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.normalisation import from_json_text, is_placeholder
from tierkeep.workspace.documents import pointers
from tierkeep.workspace.errors import Refusal


def _edits(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """A `value` is any JSON to the schema, so only this tool knows where one is a placeholder."""
    whole, edits = from_json_text(arguments.get("value")), arguments.get("edits")
    if is_placeholder(whole) == (not edits):
        raise Refusal("Nothing was written. Give either `edits` or the whole new `value`.")
    if edits:
        return [
            {"op": "remove", "at": edit["at"]}
            if edit["op"] == "remove" and is_placeholder(edit.get("value"))
            else edit
            for edit in edits
        ]
    if not isinstance(whole, (dict, list)):
        raise Refusal("Nothing was written. `value` must be an object or an array.")
    # As JSON text it was checked only as a string, and escapes could hide anything in that.
    for problem in validation.problems({}, whole, "value"):
        raise Refusal(f"Nothing was written: {problem}.")
    validation.screen({"value": whole})
    return [{"op": "set", "at": "", "value": whole}]


def write(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    edits = _edits(arguments)
    name, changed = governed_files.update(
        call.repo,
        call.policy,
        call.caller.agent,
        arguments["path"],
        pointers.compile_edits(edits),
        call.now,
        drop_comments=arguments.get("drop_comments", False),
    )
    return {"path": name, "changed": changed}
