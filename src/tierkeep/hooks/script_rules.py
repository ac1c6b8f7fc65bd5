"""Runs a team's YAML workflows from the hooks, and builds the events that they match and read."""

from __future__ import annotations

import os

from tierkeep.hooks import deadline
from tierkeep.hosts.constants import SESSION_VARIABLE
from tierkeep.hosts.hook_output import Decision, HookOutput
from tierkeep.policy import agents
from tierkeep.rules.scripts import selection
from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.rules.action import Action, Edit
    from tierkeep.rules.scripts.selection import Event, WorkflowJob
    from tierkeep.rules.scripts.workflow_runner import WorkflowFailure

_STOPS = ("agentStop", "subagentStop")
_UNFINISHED = "The team's workflows could not finish their check of this call. Try it again."
_MAX_REMOVED_FILES = 2000
_MAX_CONTENT_BYTES = 5_000_000


def before_call(
    context: HookContext, agent: str, actions: list[Action]
) -> tuple[list[Violation], list[str]]:
    """Run the workflows for a call that nothing else denies. Returns violations and messages."""
    jobs = _call_jobs(context, actions, "preToolUse")
    earlier = context.fallback.decision
    # Should the hook crash or pass its deadline while a blocking workflow runs, the call is denied.
    is_blocking = any(job.workflow["blocking"] for job in jobs)
    if is_blocking or any(_has_git_trigger(context, action, "pre") for action in actions):
        context.fallback.decision = Decision("deny", _UNFINISHED)
    failures, messages = _run(context, agent, jobs + _git_jobs(context, actions, "pre"))
    context.fallback.decision = earlier
    for action in _writing_commands(context, actions):
        _store_new_files(context, action)
    messages += context.keep([failure.message for failure in failures if not failure.blocking])
    return [_violation(failure) for failure in failures if failure.blocking], messages


def after_call(context: HookContext, agent: str, actions: list[Action]) -> list[str]:
    for action in _writing_commands(context, actions):
        _mark_new_files(context, action)
    hook = "postToolUseFailure" if context.event.failed else "postToolUse"
    jobs = _call_jobs(context, actions, hook)
    for job in jobs:
        if "file" in job.event:
            _read_content(context, job.event)
    failures, messages = _run(context, agent, jobs + _git_jobs(context, actions, "post"))
    advice = "\nThe call was made all the same. Fix this before you go on."
    return messages + [f.message + advice if f.blocking else f.message for f in failures]


def after_hook(context: HookContext, hook: str, output: HookOutput) -> HookOutput:
    """Run the workflows for a hook that is not about a call, and add to its handler's output."""
    if (hook == "agentStop" and context.event.is_subagent) or context.event.is_notification:
        return output
    event = _base_event(context, "", "post" if hook in _STOPS else "pre")
    event["hook"] = _hook_fields(context, hook)
    jobs = _select(context, [event])
    if not jobs:
        return output
    with context.session_state() as state:
        agent = event["agent"] = state.agent or agents.DEFAULT
    failures, messages = _run(context, agent, jobs)
    messages = output.messages + messages
    if hook not in _STOPS:
        return HookOutput(messages + [f.message for f in failures], prompt=output.prompt)

    # A blocking failure gives the agent one more turn in which to fix it.
    reasons = [f.message for f in failures if f.blocking and not context.event.is_forced_turn]
    with context.session_state() as state:
        # At a stop the host passes no message on, so they wait for the next prompt or call.
        state.pending_notices += messages + [f.message for f in failures if not f.blocking]
        if reasons and context.event.is_subagent and context.event.response is not None:
            state.original_response = context.event.response  # That turn would replace it.
    block_reason = "\n\n".join(filter(None, [*reasons, output.block_reason]))
    return HookOutput(block_reason=block_reason, response=output.response)


def _run(
    context: HookContext, agent: str, jobs: list[WorkflowJob]
) -> tuple[list[WorkflowFailure], list[str]]:
    """Return the failures, and what the steps and the rollback checks have to tell the agent."""
    if not jobs:
        return [], []
    from tierkeep.hooks import rollback
    from tierkeep.rules.scripts.workflow_runner import HOOK_SECONDS, WorkflowRunner
    from tierkeep.workspace.open_calls import OpenCall

    # Steps run the project's code, which an agent can edit. So they count as a call of its own.
    call = OpenCall(context.event.session, agent, "workflow", context.now)
    call.is_command, call.describe = True, lambda: "a workflow's step"
    messages: list[str] = []
    is_open = False

    def open_call() -> None:
        nonlocal is_open
        messages.extend(rollback.check_at_start(context, call))
        is_open = True

    deadline.extend()
    runner = WorkflowRunner(context.repo, context.now + HOOK_SECONDS, open_call)
    # With this variable, the commands that are only for people know that an agent ran the step.
    runner.env[SESSION_VARIABLE] = context.event.parent or context.event.session
    try:
        runner.run(jobs)
    finally:
        if is_open:
            messages += rollback.check_at_end(context, call)
    return runner.failures, messages + context.keep(dict.fromkeys(runner.context))


def _violation(failure: WorkflowFailure) -> Violation:
    from tierkeep.guard.violation import Violation

    reason = f"{failure.message}\nSo the call was not made. Fix the cause, or do as the step says."
    violation = Violation("deny", failure.name, failure.subject or failure.name, reason)
    violation.final = True  # No approval lifts it, as with a Markdown rule that blocks.
    return violation


def _select(context: HookContext, events: list[Event], fold: bool = False) -> list[WorkflowJob]:
    return selection.select_jobs(context.policy().workflows, events, context.repo.root, fold)


def _base_event(context: HookContext, agent: str, lifecycle: str) -> Event:
    event = context.event
    who = {"sessionId": event.session, "agent": agent}
    return {"cwd": event.cwd, "timestamp": clock.stamp(context.now), "lifecycle": lifecycle, **who}


def _hook_fields(context: HookContext, hook: str) -> dict[str, object]:
    return {"type": hook, "cwd": context.event.cwd, "payload": context.event.fields}


def _call_jobs(context: HookContext, actions: list[Action], hook: str) -> list[WorkflowJob]:
    """A call gives one event for each file that it names, or else one without a file."""
    done = hook != "preToolUse"
    jobs = []
    for action in actions:
        event = _base_event(context, action.agent, "post" if done else "pre")
        event["tool"] = {"name": action.tool, "args": action.arguments, "hook_type": hook}
        event["hook"] = {**_hook_fields(context, hook), "tool": event["tool"]}
        named = [] if hook == "postToolUseFailure" else _file_fields(action, done)
        events = [{**event, "file": file} for file in named] or [event]
        jobs += _select(context, events, action.ignore_case)
    return jobs


def _file_fields(action: Action, done: bool) -> Iterator[dict[str, str]]:
    for edit in action.edits:
        if done and os.path.lexists(edit.absolute_path) == (edit.action == "delete"):
            continue  # The command never came to this file, or undid its change.
        inside = list(_files_inside(edit)) if edit.action == "delete" else []
        for name in inside or dict.fromkeys(edit.names):
            yield {"path": name, "action": edit.action, "content": edit.new_text}


def _files_inside(edit: Edit) -> Iterator[str]:
    """The files in a folder that is about to be removed."""
    if os.path.islink(edit.absolute_path):
        return
    count = 0
    for parent, _, names in os.walk(edit.absolute_path):
        inner = parent[len(edit.absolute_path) :].replace(os.sep, "/")
        yield from [f"{edit.path}{inner}/{name}" for name in names]
        count += len(names) + 1
        if count > _MAX_REMOVED_FILES:
            return


def _read_content(context: HookContext, event: Event) -> None:
    """After a call, an event's content is the whole file, and not only the new text."""
    path = os.path.join(context.repo.root, event["file"]["path"])
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                event["file"]["content"] = file.read(_MAX_CONTENT_BYTES).decode(errors="replace")
    except OSError:
        pass  # The text that the call gave stays.


def _has_git_trigger(context: HookContext, action: Action, lifecycle: str) -> bool:
    verbs = {change.subcommand for change in action.effects.git} & {"commit", "push"}
    return any(selection.find_triggers(context.policy().workflows, v, lifecycle) for v in verbs)


def _git_jobs(context: HookContext, actions: list[Action], lifecycle: str) -> list[WorkflowJob]:
    """For raw git only. Our git tools run their workflows themselves, since they have the time."""
    jobs = []
    for action in [one for one in actions if one.kind != "ours" and not one.is_nested]:
        needed_later = _has_git_trigger(context, action, "post")
        if not (needed_later or _has_git_trigger(context, action, lifecycle)):
            continue
        from tierkeep.hooks import allowed_git_events

        if lifecycle == "post":
            operations = allowed_git_events.completed(context, action)
        else:
            operations = allowed_git_events.planned(context, action)
            if needed_later:
                allowed_git_events.store_planned(context, action, operations)
        base = _base_event(context, action.agent, lifecycle)
        events = [{**base, "cwd": root, verb: details} for verb, root, details in operations]
        jobs += _select(context, events, action.ignore_case)
    return jobs


def _writing_commands(context: HookContext, actions: list[Action]) -> list[Action]:
    """The commands after which a workflow may ask which files are new."""
    if not selection.find_triggers(context.policy().workflows, "file", "post"):
        return []
    return [action for action in actions if action.command and action.edits]


def _new_files_path(context: HookContext, action: Action) -> str:
    key = id_of(context.event.session, action.command or action.tool)
    return context.repo.state_path("new-files", key)


def _store_new_files(context: HookContext, action: Action) -> None:
    """Once a command has run, nothing shows whether a file was there before."""
    if new := [edit.path for edit in action.edits if edit.action == "create"]:
        files.expire(context.repo.state_path("new-files"), context.now - clock.DAY)
        formats.NEW_FILES_NOTE.write(_new_files_path(context, action), {"new": new}, durable=False)


def _mark_new_files(context: HookContext, action: Action) -> None:
    path = _new_files_path(context, action)
    new = jsontext.read_object(path).get("new", ())
    files.remove(path)
    for edit in action.edits:
        if edit.action == "edit" and edit.path in new:
            edit.action = "create"
