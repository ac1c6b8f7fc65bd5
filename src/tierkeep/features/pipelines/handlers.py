"""The handler of finish_step, which checks a step's answer and stores it in the step's claim."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TypedDict

from tierkeep.features.pipelines import step_claims
from tierkeep.features.pipelines.step_claims import StepAnswer, StepClaim
from tierkeep.tools.dispatch import ToolContext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.suggestions import suggestion_or_list


class FinishStepArguments(TypedDict, total=False):
    outcome: str
    summary: str
    fields: list[dict[str, str]]  # Each has a `name` and a `value`.
    subtasks: list[str]


def _updated_answer(claim: StepClaim, arguments: FinishStepArguments) -> StepAnswer:
    """A later answer replaces an earlier one, and adds to its fields."""
    fields = dict(claim.answer.get("fields", {}))
    for pair in arguments.get("fields", []):
        name, value = pair["name"], pair["value"]
        if name not in claim.fields:
            hint = suggestion_or_list(name, claim.fields)
            raise Refusal(f"The pipeline has no such field. {hint}")
        if claim.fixed.get(name, value) != value:
            raise Refusal(f"The field `{name}` is fixed, and is set already. Leave it out.")
        fields[name] = value
    outcome, summary = arguments["outcome"], arguments["summary"].replace("\r\n", "\n")
    missing = [name for name in claim.needed if name not in fields]
    if missing and outcome == "success":
        raise Refusal(f"A success here must set, in `fields`: {', '.join(missing)}.")
    answer: StepAnswer = {**claim.answer, "outcome": outcome, "summary": summary, "fields": fields}
    if "subtasks" in arguments:
        if not claim.splits:
            raise Refusal("This step does not split the work. Leave `subtasks` out.")
        answer["subtasks"] = [" ".join(name.split()) for name in arguments["subtasks"]]
        if len(set(answer["subtasks"])) < len(answer["subtasks"]):
            raise Refusal("Two subtasks have one name. Give each its own.")
    return answer


def finish_step(context: ToolContext, arguments: FinishStepArguments) -> dict[str, object]:
    with step_claims.claims_lock(context.repo):
        claim = step_claims.find(context.repo, os.environ.get(step_claims.VARIABLE, ""))
        if claim is None:
            raise Refusal(
                "This session is not running a pipeline's step, or that step is over, so nothing "
                "was recorded. To add to a scope, use scope_record."
            )
        if claim.agent not in ("", context.caller.agent):
            raise Refusal(f"Only {claim.agent} finishes this step. Give it your answer.")
        step_claims.write(context.repo, replace(claim, answer=_updated_answer(claim, arguments)))
    next_step = "The pipeline moves on when you end your turn."
    return {"scope": claim.scope, "outcome": arguments["outcome"], "next": next_step}
