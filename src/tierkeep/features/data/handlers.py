"""The handler of data_write."""

from __future__ import annotations

from typing import Any, TypedDict

from tierkeep.features.data import governed_files
from tierkeep.tools import validation
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.normalisation import from_json_text, is_placeholder
from tierkeep.workspace.documents import pointers
from tierkeep.workspace.errors import Refusal


class _RequiredWriteArguments(TypedDict):
    path: str


class DataWriteArguments(_RequiredWriteArguments, total=False):
    edits: list[dict[str, Any]]
    value: object
    drop_comments: bool


def _edits(arguments: DataWriteArguments) -> list[dict[str, Any]]:
    """The schema allows any JSON as a `value`, so placeholders must be recognised here."""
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
    # If it came as JSON text, it was checked only as a string, where escapes can hide anything.
    for problem in validation.problems({}, whole, "value"):
        raise Refusal(f"Nothing was written: {problem}.")
    validation.screen({"value": whole})
    return [{"op": "set", "at": "", "value": whole}]


def write(context: ToolContext, arguments: DataWriteArguments) -> dict[str, object]:
    steps = pointers.compile_edits(_edits(arguments))
    drop = arguments.get("drop_comments", False)
    name, changed = governed_files.update(context, arguments["path"], steps, drop_comments=drop)
    return {"path": name, "changed": changed}
