"""The handler of finish_step."""

from __future__ import annotations

import os
from typing import Any

from tierkeep.features.pipelines import step_claims
from tierkeep.tools.dispatch import ToolContext


def finish_step(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    secret = os.environ.get(step_claims.VARIABLE, "")
    claim = step_claims.record_answer(call.repo, secret, call.caller.agent, arguments)
    return {
        "scope": claim.scope,
        "outcome": arguments["outcome"],
        "next": "The pipeline moves on when you end your turn.",
    }
