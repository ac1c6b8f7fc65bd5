"""Tells a person, once, about an item that has been pending for 14 days."""

from __future__ import annotations

from tierkeep import features
from tierkeep.memory import edits, expiry, pruning, tiers
from tierkeep.memory.plan import SavePlan
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.workspace.clock import day
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.tools.dispatch import ToolContext

# This field has the day on which the item became a task or a notification.
_TOLD = "told"


def _mark_told(context: ToolContext, ids: list[object]) -> None:
    memory, now = context.memory, context.now
    with MemoryWriter(memory, now) as writer:
        plan = SavePlan(memory, context.caller, now)
        draft = pruning.writable_draft(plan, tiers.WORKING)
        draft.updates_timestamp = False
        entries = [entry for entry in draft.document.entries if entry.id in ids]
        marked = [(e, {"id": e.id, **e.fields, _TOLD: day(now)}) for e in entries]
        draft.document = edits.annotate(draft.document, marked)
        memory.commit(writer, "maintain", plan.finish(), context.caller, now)


def tell(context: ToolContext) -> list[dict[str, object]]:
    """Make each item a task or, without a task list, a notification. Returns what was done."""
    repo, policy, memory, now = context.repo, context.policy, context.memory, context.now
    task_lists = features.hooks("add_task", repo, policy, memory.agent)
    if not task_lists and not policy.approvals.get("notify"):
        return []
    from tierkeep.approvals import notifications

    actions = []
    for entry in memory.read(tiers.WORKING).document.entries:
        if _TOLD in entry.fields or not expiry.days_overdue(entry, now):
            continue
        subject = f"Pending in {memory.agent}'s memory for {expiry.days_old(entry, now)} days"
        title, text = one_line(entry.text, 190), f"{subject}: {one_line(entry.text, 1000)}"
        if any(task_list.add_task(memory, title, text, now) for task_list in task_lists):
            actions.append(pruning.report_item("made-task", entry))
        elif notifications.send(repo, policy, subject, text, now, agent=memory.agent):
            actions.append(pruning.report_item("notified", entry))
    if actions:
        _mark_told(context, [action["id"] for action in actions])
    return actions
