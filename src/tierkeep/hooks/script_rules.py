"""The hooks' part in a team's YAML workflows."""

from __future__ import annotations

from tierkeep.hooks import script_events
from tierkeep.rules.scripts import selection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.rules.action import Action
    from tierkeep.rules.scripts.selection import Event, WorkflowJob
    from tierkeep.rules.scripts.workflow_runner import WorkflowFailure
    from tierkeep.workspace.session_state import SessionState

_GIT = ("commit", "push")
_STOPS = ("agentStop", "subagentStop")
_CUT_SHORT = "The team's workflows could not finish their check of this call. Try it again."


def _jobs(session: HookContext, events: list[Event], fold: bool = False) -> list[WorkflowJob]:
    return selection.select_jobs(session.policy().workflows, events, session.repo.root, fold)


def _awaits_git(session: HookContext, deed: Action, lifecycle: str) -> bool:
    workflows = session.policy().workflows
    verbs = {change.subcommand for change in deed.effects.git}.intersection(_GIT)
    return any(selection.find_triggers(workflows, verb, lifecycle) for verb in verbs)


def _of_git(session: HookContext, deed: Action, lifecycle: str) -> list[Event]:
    """Our own git tools set their workflows off themselves, since they have the time."""
    later = _awaits_git(session, deed, "post")
    if not (later or _awaits_git(session, deed, lifecycle)):
        return []
    from tierkeep.hooks import raw_git

    found = (raw_git.before if lifecycle == "pre" else raw_git.after)(session, deed)
    if later and lifecycle == "pre":
        raw_git.remember(session, deed, found)
    base = script_events.common(session, deed.agent, lifecycle)
    return [{**base, "cwd": root, verb: about} for verb, root, about in found]


def _run(session: HookContext, agent: str, jobs: list[WorkflowJob]) -> list[WorkflowFailure]:
    if not jobs:
        return []
    from tierkeep.hooks import script_runner

    return script_runner.run(session, agent, jobs)


def _of_calls(session: HookContext, deeds: list[Action], name: str) -> list[WorkflowJob]:
    return [
        job
        for deed in deeds
        for job in _jobs(session, script_events.for_call(session, deed, name), deed.ignore_case)
    ]


def _of_raw_git(session: HookContext, deeds: list[Action], lifecycle: str) -> list[WorkflowJob]:
    return [
        job for d in deeds for job in _jobs(session, _of_git(session, d, lifecycle), d.ignore_case)
    ]


def _writing_commands(session: HookContext, deeds: list[Action]) -> list[Action]:
    """Those after which a workflow may ask which files are new."""
    awaited = selection.find_triggers(session.policy().workflows, "file", "post")
    return [deed for deed in deeds if awaited and deed.command and deed.edits]


def _violation(failure: WorkflowFailure) -> Violation:
    from tierkeep.guard.violation import Violation

    reason = f"{failure.message}\nSo the call was not made. Mend the cause, or do as the step says."
    objection = Violation("deny", failure.name, failure.subject or failure.name, reason)
    objection.final = True  # like a Markdown rule that blocks
    return objection


def before(session: HookContext, mark: SessionState, deeds: list[Action]) -> list[Violation]:
    """Reached only where the policy has the part `workflows`, and nothing else denies the call."""
    answer, jobs = session.output, _of_calls(session, deeds, "preToolUse")
    decided = answer.decision, answer.reason
    # Should the hook fail or run out of time from here on, this is the answer that stands.
    if any(j.workflow["blocking"] for j in jobs) or any(
        _awaits_git(session, d, "pre") for d in deeds
    ):
        answer.decision, answer.reason = "deny", _CUT_SHORT
    failures = _run(session, mark.agent, jobs + _of_raw_git(session, deeds, "pre"))
    answer.decision, answer.reason = decided
    for deed in _writing_commands(session, deeds):
        script_events.note_new_files(session, deed)
    answer.context += [failure.message for failure in failures if not failure.blocking]
    return [_violation(failure) for failure in failures if failure.blocking]


def after(session: HookContext, mark: SessionState, deeds: list[Action]) -> None:
    """Reached only where the policy has the part `workflows`."""
    for deed in _writing_commands(session, deeds):
        script_events.recall_new_files(session, deed)
    jobs = _of_calls(
        session, deeds, "postToolUseFailure" if session.event.failed else "postToolUse"
    )
    for job in jobs:
        if "file" in job.event:
            script_events.read_content(session, job.event)
    for failure in _run(session, mark.agent, jobs + _of_raw_git(session, deeds, "post")):
        mend = "\nThe call was made all the same. Mend this before you go on." * failure.blocking
        session.output.context.append(failure.message + mend)


def _hold_back(session: HookContext, failures: list[WorkflowFailure]) -> None:
    """Give the agent one more turn in which to mend it."""
    words = [failure.message for failure in failures if failure.blocking]
    if words and not session.event.fields.get("stop_hook_active"):
        session.output.block_reason = "\n\n".join(
            filter(None, [*words, session.output.block_reason])
        )
        if session.is_subagent and "response" in session.event.fields:
            with (
                session.session_state() as mark
            ):  # that turn would replace the answer that the parent gets
                mark.first_answer = session.event.text("response")


def at_hook(session: HookContext, name: str) -> None:
    """For the hooks that are about no call."""
    lifecycle = "post" if name in _STOPS else "pre"
    if (name == "agentStop" and session.is_subagent) or session.event.is_notification:
        return
    event = script_events.common(session, "", lifecycle)
    event["hook"] = script_events.hook(session, name)
    if not (jobs := _jobs(session, [event])):
        return
    with session.session_state() as mark:
        event["agent"] = mark.agent or "default"
    failures = _run(session, event["agent"], jobs)
    if name in _STOPS:
        told, session.output.context = session.output.context, []
        with session.session_state() as mark:  # at a stop the host passes no context on
            mark.notices += [*told, *[f.message for f in failures if not f.blocking]]
        _hold_back(session, failures)
    else:
        session.output.context += [failure.message for failure in failures]
