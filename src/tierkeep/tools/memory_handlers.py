"""The handlers of memory_load, memory_save, memory_log and memory_recall."""

from __future__ import annotations

from tierkeep.memory import model_view, project_facts, refresh, startup_context, store, tiers
from tierkeep.tools import deferred_saves
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.approvals.requests import ApprovalRequest
    from tierkeep.memory.arguments import EntryChange, SaveArguments
    from tierkeep.memory.caller import Caller
    from tierkeep.tools.dispatch import ToolContext
    from tierkeep.workspace.journal import FileWrite


def load(context: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    memory = store.for_agent(
        context.repo, context.policy, arguments.get("agent", context.caller.agent)
    )
    memory.is_own_edit = context.memory.is_own_edit
    if memory.agent != context.caller.agent:
        refresh.refresh(memory, context.now)
    if "tier" in arguments:
        tier = tiers.TIERS[arguments["tier"]]
        text = model_view.tier_text(memory, tier, context.now, with_ids=True)
        if tier is tiers.LONG_TERM and context.policy.local_memory:
            from tierkeep.memory.notes import selection

            text = "\n\n".join([text, *selection.render_long_term(memory, context.now)])
    else:
        text = startup_context.render(memory, context.now, with_ids=True)
    if memory.agent != context.caller.agent:
        try:
            journal.log_event(
                context.repo, "read", context.now, agent=context.caller.agent, of=memory.agent
            )
        except OSError:
            pass  # The event only feeds statistics.
    return {"agent": memory.agent, "text": text}


def save(context: ToolContext, arguments: SaveArguments) -> dict[str, object]:
    from contextlib import suppress

    from tierkeep.memory import save as saving
    from tierkeep.tools import overdue_items
    from tierkeep.workspace import session_state

    if not any(arguments.values()):
        raise Refusal("There was nothing to save. Give `summary`, `add`, `replace` or `remove`.")
    changes = [*arguments.get("add", []), *arguments.get("replace", [])]
    try:
        if _must_wait(context, arguments):
            result = deferred_saves.defer(
                context.repo, "memory_save", arguments, context.caller, context.now
            )
        else:
            result = write(context, arguments, granted=context.caller.is_person)
            with suppress(Refusal, OSError):  # The save has succeeded, whatever happens here.
                overdue_items.tell(context)
    except saving.CoreChange as change:
        mark_lessons_saved(context, changes)
        raise request_core_approval(context, arguments, str(change)) from None
    mark_lessons_saved(context, changes)
    session_state.record_save(context.repo, context.caller.agent, context.caller.session)
    return result


def mark_lessons_saved(context: ToolContext, changes: list[EntryChange]) -> None:
    """The stop hook does not ask for the corrections and fixes that these entries are about."""
    from tierkeep.memory.capture import unsaved_lessons
    from tierkeep.workspace.session_state import SessionState

    if changes and context.caller.session:
        with SessionState(context.repo, context.caller.session) as state:
            unsaved_lessons.forget_saved(state, changes)


def _must_wait(context: ToolContext, arguments: SaveArguments) -> bool:
    """Local memory can always be written, so there only a save that fills core has to wait."""
    from tierkeep.memory import save as saving

    if not deferred_saves.is_work_tree_unready(context.memory):
        return False
    own = project_facts.split(context.memory, arguments)[0]
    plan = saving.plan_save(context.memory, context.caller, own, context.now)[0]  # This may refuse.
    core = plan.drafts.get(tiers.CORE.name)
    return not context.memory.is_local or bool(core and core.changed)


def write(
    context: ToolContext, arguments: SaveArguments, *, granted: bool = False
) -> dict[str, object]:
    """Write the tiers, the project facts in MEMORY.md and the run record, all or nothing."""
    from tierkeep.memory import save as saving
    from tierkeep.tools.run_recorder import RunRecorder

    own, facts = project_facts.split(context.memory, arguments)
    recorder = RunRecorder(context.memory, context.caller)
    facts_result: dict[str, object] = {}

    def other_writes() -> list[FileWrite]:
        writes = []
        if facts:
            plan, added = project_facts.plan_save(
                context.memory, context.caller, facts, context.now
            )
            writes = plan.finish()
            evicted = [entry.id for entry in plan.evicted]
            about = {"added": added, "archived": evicted, **plan.queued_result()}
            facts_result["project_facts"] = {**about, "notes": plan.notes} if plan.notes else about
        # A lone `move` is an approved proposal from maintenance, not an agent's run.
        if context.caller.leaves_record and set(arguments) != {"move"}:
            writes += recorder.changes(arguments, context.now)
        return writes

    result = saving.save(
        context.memory,
        context.caller,
        own,
        context.now,
        approved=granted,
        extra_writes=other_writes,
    )
    recorder.update_derived_files()
    return {**result, **facts_result}


def request_core_approval(
    context: ToolContext, arguments: SaveArguments, difference: str
) -> Refusal:
    """File a change to core as a request, and return the refusal that says so."""
    from tierkeep.approvals import requests

    request = requests.ApprovalRequest("core", context.caller.agent, arguments)
    request.session = context.caller.session
    request.summary = "change its core memory"
    request.detail = difference
    request.payload = {"arguments": arguments, "caller": context.caller.as_stamp()}
    if context.policy.approvals:
        from tierkeep.approvals import escalation

        request = escalation.submit(context.repo, context.policy, request, context.now)
    else:
        request = requests.create(context.repo, request, context.now)
    if request.answer == "refused":
        return Refusal("A person has refused this change to core memory. Nothing was saved.")
    return Refusal(
        "Nothing is saved yet, because a person must approve a change to core memory. To keep any "
        "other part of this save now, save that part alone. Tell the person that the whole is "
        f"held, and is saved when they run {request.how_to_approve(context.repo)}",
        request=request.id,
    )


def save_approved(context: ToolContext, request: ApprovalRequest) -> dict[str, object]:
    """Make the save that a person has approved."""
    return write(context, request.payload["arguments"], granted=True)


def log(context: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    from tierkeep.memory import events
    from tierkeep.memory import save as saving

    if deferred_saves.must_wait(context.memory):
        line = events.line(arguments["verb"], arguments["text"], context.now)
        return {
            **deferred_saves.defer(
                context.repo, "memory_log", arguments, context.caller, context.now
            ),
            "logged": line,
        }
    line = saving.log(
        context.memory, context.caller, arguments["verb"], arguments["text"], context.now
    )
    return {"logged": line, "agent": context.memory.agent}


def record_unsaved_work(
    memory: store.AgentMemory, who: Caller, so_far: list[str], latest: list[str], now: float
) -> None:
    """Record the files that an agent changed without saving anything."""
    from tierkeep.memory import save as saving

    if deferred_saves.must_wait(memory):
        deferred_saves.defer(
            memory.repo, "memory_save", {"summary": saving.unsaved_summary(latest)}, who, now
        )
    else:
        from tierkeep.tools.run_recorder import RunRecorder

        refresh.refresh(memory, now)
        saving.record_unsaved_work(memory, who, so_far, latest, now)
        refresh.refresh(memory, now)
        # A cloud agent that saves nothing must still leave what it did in git.
        if memory.agent in memory.policy.per_clone:
            recorder = RunRecorder(memory, who, so_far)
            with journal.Writer(memory.repo, wait=5) as writer:
                changes = recorder.changes({"delta": "These files changed with no save."}, now)
                writer.commit("record", changes, now, **who.as_stamp())
            recorder.update_derived_files()


def recall(context: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    from tierkeep.memory.search import searcher

    filters = {name: value for name, value in arguments.items() if name not in ("query", "limit")}
    if "scope" in filters:
        from tierkeep.memory.scopes import Scope

        filters["scope"] = Scope(context.memory, filters["scope"]).require().name
    limit = int(arguments.get("limit", searcher.DEFAULT_LIMIT))
    return dict(searcher.search(context.memory, arguments["query"], filters, limit))
