"""YAML hook workflows."""

from __future__ import annotations

from tierkeep.install.draft import Draft
from tierkeep.workspace.errors import Refusal


def add_to(draft: Draft) -> None:
    found = []
    for name, data in sorted(draft.hookflows.items()):
        if not name.lower().endswith((".yml", ".yaml")):
            continue
        from tierkeep.install.workflows import document

        notes: list[str] = []
        try:
            found += filter(None, [document.compiled(name, data, notes)])
        except Refusal as refusal:
            notes = [f"{refusal} This workflow does not run."]
        draft.unsupported += dict.fromkeys(notes)
    if found:
        draft.parts["workflows"] = found
