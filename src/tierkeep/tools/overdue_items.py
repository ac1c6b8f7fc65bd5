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
    from tierkeep.memory.document import Entry
    from tierkeep.tools.dispatch import ToolContext

# This field has the day on which the item became a task or a notification.
_TOLD = "told"


def _untold(entries: list[Entry], now: float) -> list[Entry]:
    return [e for e in entries if _TOLD not in e.fields and expiry.days_overdue(e, now)]


def _claim(context: ToolContext) -> list[Entry]:
    """Mark the items first, so that two sessions cannot both tell of one."""
    memory, now = context.memory, context.now
    if not _untold(memory.read(tiers.WORKING).document.entries, now):
        return []
    with MemoryWriter(memory, now) as writer:
        plan = SavePlan(memory, context.caller, now)
        draft = pruning.writable_draft(plan, tiers.WORKING)
        draft.updates_timestamp = False
        entries = _untold(draft.document.entries, now)
        marked = [(e, {"id": e.id, **e.fields, _TOLD: day(now)}) for e in entries]
        draft.document = edits.annotate(draft.document, marked)
        memory.commit(writer, "maintain", plan.finish(), context.caller, now)
    return entries


def tell(context: ToolContext) -> list[dict[str, object]]:
    """Make each item a task or, without a task list, a notification. Returns what was done."""
    repo, policy, memory, now = context.repo, context.policy, context.memory, context.now
    task_lists = features.hooks("add_task", repo, policy, memory.agent)
    if not task_lists and not policy.approvals.get("notify"):
        return []
    from tierkeep.approvals import notifications

    actions = []
    for entry in _claim(context):
        subject = f"Pending in {memory.agent}'s memory for {expiry.days_old(entry, now)} days"
        title, text = one_line(entry.text, 190), f"{subject}: {one_line(entry.text, 1000)}"
        if any(task_list.add_task(memory, title, text, now) for task_list in task_lists):
            actions.append(pruning.report_item("made-task", entry))
        elif notifications.send(repo, policy, subject, text, now, agent=memory.agent):
            actions.append(pruning.report_item("notified", entry))
    return actions
