"""`mesh`: this repository's name among the workspaces that exchange messages."""

from __future__ import annotations

from tierkeep.features.mesh.tools import TOOLS
from tierkeep.policy.compiled import MeshSection
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.workspace.text import credentials, hidden_characters


def add_to(builder: PolicyBuilder) -> None:
    given: MeshSection | None = builder.setting("mesh")
    if not given:
        return
    description = " ".join(given["description"].split())
    if found := credentials.find(description) or hidden_characters.find(description):
        problem = f"The description is shown to every workspace, and holds {found[0]}."
        raise builder.file.refusal(["mesh", "description"], problem)
    name = given["name"].strip().lower()
    builder.sections["mesh"] = {**given, "name": name, "description": description}
    builder.tools.update(tool.name for tool in TOOLS)
