"""The handler of finish_step."""

from __future__ import annotations

import os
from typing import Any

from tierkeep.fleet.pipelines import claims
from tierkeep.tools.calling import ToolContext


def finish_step(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    secret = os.environ.get(claims.VARIABLE, "")
    claim = claims.record_answer(call.repo, secret, call.caller.agent, arguments)
    return {
        "scope": claim.scope,
        "outcome": arguments["outcome"],
        "next": "The pipeline moves on when you end your turn.",
    }
