"""The tool that proposes a change to the constitution."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, fields, text

TOOLS = (
    Tool(
        "propose_amendment",
        "Ask a person to change the constitution, after they corrected you in a way that should "
        "hold for every agent.",
        fields(
            "reason",
            reason=text("What the person corrected", 1000),
            text=text("The rule, in a sentence or two", 1500),
            section=text("The heading that a new rule goes under", 200),
            old=text(
                "Words of the constitution that `text` replaces; alone, they are removed", 1500
            ),
        ),
        handler="features.constitution.handlers.propose",
        example='{"section": "Communication", "text": "Give times in UTC.", "reason": "..."}',
        optional=True,
        auto_approved=True,
    ),
)
