"""The handlers of memory_maintain and memory_promote."""

from __future__ import annotations

from tierkeep.memory import maintenance, promotion, pruning, save
from tierkeep.memory.plan import SavePlan
from tierkeep.tools import deferred_saves, overdue_items
from tierkeep.tools.memory_handlers import mark_lessons_saved, request_core_approval
from tierkeep.workspace import open_calls
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.memory.arguments import PromoteArguments, SaveArguments
    from tierkeep.memory.document import Entry
    from tierkeep.tools.dispatch import ToolContext

_CORE_RULES = "Key Rules"
_MAX_LISTED = 30
_ADVICE = {
    "deferred": "Do what is deferred, remove it, or ask the person.",
    "doubtful": "Check what is stale, then `confirm`, `replace` or `remove` it in memory_save.",
    "similar": "Merge what is similar: `replace` one entry and `remove` the other.",
    "in-core": "Remove an entry that core already has.",
    "in-skill": "Remove an entry that a skill already has.",
    "proposed": "Tell the person that `tierkeep approve` lists the rules proposed for core.",
}


def _propose(context: ToolContext, rule: Entry, dry_run: bool) -> list[dict[str, object]]:
    """Ask a person to move a rule to core memory, unless they have recently refused that."""
    if dry_run:
        return [pruning.report_item("proposed", rule)]
    move: SaveArguments = {"move": [{"id": rule.id, "section": _CORE_RULES, "text": rule.text}]}
    old, new = f"{rule.section.name}: {rule.text}", f"{_CORE_RULES}: {rule.text}"
    refusal = request_core_approval(context, move, save.format_diff([old], [new]))
    request = refusal.details.get("request")
    return [pruning.report_item("proposed", rule, request=request)] if request else []


def run_maintenance(context: ToolContext, *, dry_run: bool) -> dict[str, Any]:
    if not dry_run and open_calls.git_hooks_running(context.repo, wait=1):
        raise Refusal("A commit's hooks may have stashed the memory. Try again after the commit.")
    report = maintenance.maintain(context.memory, context.caller, context.now, dry_run=dry_run)
    try:
        report.actions += [] if dry_run else overdue_items.tell(context)
    except Refusal as refusal:
        report.problems.append(str(refusal))
    proposed = [action for rule in report.rules for action in _propose(context, rule, dry_run)]
    return {
        "agent": context.memory.agent,
        "dry_run": dry_run,
        "actions": report.actions,
        "attention": report.attention + proposed,
        "problems": report.problems,
    }


def maintain(context: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    """Long lists are cut, since the answer stays in the model's context."""
    result = run_maintenance(context, dry_run=arguments.get("dry_run", False))
    kinds = dict.fromkeys([item["action"] for item in result["attention"]])
    if kinds:
        result["next"] = " ".join([_ADVICE[kind] for kind in kinds])
    for name in ("actions", "attention"):
        if (more := len(result[name]) - _MAX_LISTED) > 0:
            result[name], result[f"more_{name}"] = result[name][:_MAX_LISTED], more
    return result


def promote(context: ToolContext, arguments: PromoteArguments) -> dict[str, object]:
    if deferred_saves.must_wait(context.memory):
        plan = SavePlan(context.memory, context.caller, context.now)
        promotion.Promotion(plan, arguments).prepare()  # Refuse a bad call now.
        return deferred_saves.defer(
            context.repo, "memory_promote", arguments, context.caller, context.now
        )
    result = promotion.promote(context.memory, context.caller, arguments, context.now)
    mark_lessons_saved(context, [{"text": arguments.get("text", "")}])
    return result
