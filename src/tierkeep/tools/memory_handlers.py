"""The handlers of memory_load, memory_save, memory_log and memory_recall."""

from __future__ import annotations

from tierkeep.memory import model_view, per_clone, project_facts, startup_context, store, tiers
from tierkeep.tools import deferred_saves
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.approvals.requests import ApprovalRequest
    from tierkeep.memory.caller import Caller
    from tierkeep.tools.dispatch import ToolContext
    from tierkeep.workspace.journal import FileWrite


def load(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    memory = store.for_agent(call.repo, call.policy, arguments.get("agent", call.caller.agent))
    if "tier" in arguments:
        text = model_view.tier_text(memory, tiers.TIERS[arguments["tier"]], call.now, with_ids=True)
    else:
        text = startup_context.render(memory, call.now, with_ids=True)
    if memory.agent != call.caller.agent:
        try:
            journal.log_event(call.repo, "read", call.now, agent=call.caller.agent, of=memory.agent)
        except OSError:
            pass  # it is only counted
    return {"agent": memory.agent, "text": text}


def save(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    from tierkeep.memory import save as saving
    from tierkeep.workspace import session_state

    if not any(arguments.values()):
        raise Refusal("There was nothing to save. Give `summary`, `add`, `replace` or `remove`.")
    try:
        if deferred_saves.is_away(call.memory):
            own = project_facts.split(call.memory, arguments)[0]
            saving.plan_save(call.memory, call.caller, own, call.now)  # to refuse it now, if at all
            result = deferred_saves.hold(call.repo, "memory_save", arguments, call.caller, call.now)
        else:
            result = write(call, arguments)
    except saving.CoreChange as change:
        raise held_for_a_person(call, arguments, str(change)) from None
    session_state.record_save(call.repo, call.caller.agent, call.caller.session)
    return result


def write(
    call: ToolContext, arguments: dict[str, Any], *, granted: bool = False
) -> dict[str, object]:
    """One write of the tiers, MEMORY.md and the run's record."""
    from tierkeep.memory import save as saving
    from tierkeep.tools.run_recorder import Recorder

    own, facts = project_facts.split(call.memory, arguments)
    recorder, of_project = Recorder(call.memory, call.caller), {}

    def beside() -> list[FileWrite]:
        changes = []
        if facts:
            plan, added = project_facts.plan_save(call.memory, call.caller, facts, call.now)
            changes = plan.finish()
            evicted = [entry.id for entry in plan.evicted]
            of_project["project_facts"] = {"added": added, "archived": evicted}
        is_a_run = call.caller.leaves_record and set(arguments) != {"move"}  # a granted proposal
        return changes + (recorder.changes(arguments, call.now) if is_a_run else [])

    result = saving.save(call.memory, call.caller, own, call.now, granted=granted, beside=beside)
    recorder.finish()
    return {**result, **of_project}


def held_for_a_person(call: ToolContext, arguments: dict[str, Any], difference: str) -> Refusal:
    """File a change to core as a request, and return the refusal that says so."""
    from tierkeep.approvals import requests

    request = requests.ApprovalRequest("core", call.caller.agent, arguments)
    request.session = call.caller.session
    request.summary = "change its core memory"
    request.detail = difference
    request.payload = {"arguments": arguments, "caller": call.caller.as_stamp()}
    if call.policy.approvals:
        from tierkeep.approvals import escalation

        request = escalation.submit(call.repo, call.policy, request, call.now)
    else:
        request = requests.create(call.repo, request, call.now)
    if request.answer == "refused":
        return Refusal("A person has refused this change to core memory. Nothing was saved.")
    return Refusal(
        "Nothing is saved yet, because a person must approve a change to core memory. To keep any "
        "other part of this save now, save that part alone. Tell the person that the whole is "
        f"held, and is saved when they run {request.how_to_grant(call.repo)}",
        request=request.id,
    )


def grant(call: ToolContext, request: ApprovalRequest) -> dict[str, object]:
    """Make the save that a request holds."""
    return write(call, request.payload["arguments"], granted=True)


def log(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    from tierkeep.memory import events
    from tierkeep.memory import save as saving

    if deferred_saves.is_away(call.memory):
        line = events.line(arguments["verb"], arguments["text"], call.now)
        return {
            **deferred_saves.hold(call.repo, "memory_log", arguments, call.caller, call.now),
            "logged": line,
        }
    line = saving.log(call.memory, call.caller, arguments["verb"], arguments["text"], call.now)
    return {"logged": line, "agent": call.memory.agent}


def record_unsaved_work(
    memory: store.AgentMemory, who: Caller, so_far: list[str], latest: list[str], now: float
) -> None:
    """Note work that the agent did not save."""
    from tierkeep.memory import save as saving

    if deferred_saves.is_away(memory):
        deferred_saves.hold(
            memory.repo, "memory_save", {"summary": saving.unsaved_summary(latest)}, who, now
        )
    else:
        from tierkeep.tools.run_recorder import Recorder

        per_clone.sync_backups(memory, now)
        saving.record_unsaved_work(memory, who, so_far, latest, now)
        per_clone.sync_backups(memory, now)
        # A cloud agent that saves nothing must still leave what it did in git.
        if memory.agent in memory.policy.per_clone:
            recorder = Recorder(memory, who, so_far)
            with journal.Writer(memory.repo, wait=5) as writer:
                changes = recorder.changes({"delta": "These files changed with no save."}, now)
                writer.commit("record", changes, now, **who.as_stamp())
            recorder.finish()


def recall(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    from tierkeep.memory.search import searcher

    filters = {name: value for name, value in arguments.items() if name not in ("query", "limit")}
    if "scope" in filters:
        from tierkeep.memory.scopes import Scope

        filters["scope"] = Scope(call.memory, filters["scope"]).require().name
    limit = int(arguments.get("limit", searcher.DEFAULT_LIMIT))
    return searcher.search(call.memory, arguments["query"], filters, limit)
