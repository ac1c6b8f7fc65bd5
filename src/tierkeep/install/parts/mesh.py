"""`mesh`: this repository's name among the workspaces that exchange messages."""

from __future__ import annotations

from tierkeep.install.draft import Draft
from tierkeep.secrets import credentials, hidden
from tierkeep.tools.rows.mesh import TOOLS


def add_to(draft: Draft) -> None:
    given = draft.given("mesh")
    if not given:
        return
    description = " ".join(given["description"].split())
    if found := credentials.find(description) or hidden.find(description):
        problem = f"The description is shown to every workspace, and holds {found[0]}."
        raise draft.file.refusal(["mesh", "description"], problem)
    draft.parts["mesh"] = {
        **given,
        "name": given["name"].strip().lower(),
        "description": description,
    }
    draft.tools.update(tool.name for tool in TOOLS)
