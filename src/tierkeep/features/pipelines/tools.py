"""The tools of a pipeline's step."""

from __future__ import annotations

import os

from tierkeep.tools.definition import Tool, choice, fields, list_of, text
from tierkeep.workspace.repo import PACK

TOOLS: tuple[Tool, ...] = (
    Tool(
        "finish_step",
        "Only when running a pipeline's step: say how it went.",
        fields(
            "outcome",
            "summary",
            outcome=choice("success", "failure"),
            summary=text("What you did, or what is wrong.", 5_000),
            fields=list_of(
                fields("name", "value", name=text(most=40), value=text(most=2_000)), most=30
            ),
            subtasks=list_of(text(most=100), "Names, if the step splits the work.", most=20),
        ),
        handler="features.pipelines.handlers.finish_step",
        generic_name=True,
        example='{"outcome": "success", "summary": "Wrote the design", '
        '"fields": [{"name": "design", "value": "docs/design.md"}]}',
        auto_approved=True,
        # This depends on the repository and not the run, since the host caches the list of tools.
        when=lambda repo, policy, agent: os.path.isdir(repo.path(f"{PACK}/pipelines")),
    ),
)
