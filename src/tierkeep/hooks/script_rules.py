"""The hooks' part in a team's YAML workflows."""

from __future__ import annotations

import os

from tierkeep.hooks import deadline
from tierkeep.hosts.copilot.constants import SESSION_VARIABLE
from tierkeep.rules.scripts import selection
from tierkeep.workspace import clock, files, formats, jsontext, open_calls
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.rules.action import Action, Edit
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
    base = common(session, deed.agent, lifecycle)
    return [{**base, "cwd": root, verb: about} for verb, root, about in found]


def _run(session: HookContext, agent: str, jobs: list[WorkflowJob]) -> list[WorkflowFailure]:
    if not jobs:
        return []
    pass

    return run(session, agent, jobs)


def _of_calls(session: HookContext, deeds: list[Action], name: str) -> list[WorkflowJob]:
    return [
        job
        for deed in deeds
        for job in _jobs(session, for_call(session, deed, name), deed.ignore_case)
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
        note_new_files(session, deed)
    answer.context += [failure.message for failure in failures if not failure.blocking]
    return [_violation(failure) for failure in failures if failure.blocking]


def after(session: HookContext, mark: SessionState, deeds: list[Action]) -> None:
    """Reached only where the policy has the part `workflows`."""
    for deed in _writing_commands(session, deeds):
        recall_new_files(session, deed)
    jobs = _of_calls(
        session, deeds, "postToolUseFailure" if session.event.failed else "postToolUse"
    )
    for job in jobs:
        if "file" in job.event:
            read_content(session, job.event)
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
                mark.original_response = session.event.text("response")


def at_hook(session: HookContext, name: str) -> None:
    """For the hooks that are about no call."""
    lifecycle = "post" if name in _STOPS else "pre"
    if (name == "agentStop" and session.is_subagent) or session.event.is_notification:
        return
    event = common(session, "", lifecycle)
    event["hook"] = hook(session, name)
    if not (jobs := _jobs(session, [event])):
        return
    with session.session_state() as mark:
        event["agent"] = mark.agent or "default"
    failures = _run(session, event["agent"], jobs)
    if name in _STOPS:
        told, session.output.context = session.output.context, []
        with session.session_state() as mark:  # at a stop the host passes no context on
            mark.pending_notices += [*told, *[f.message for f in failures if not f.blocking]]
        _hold_back(session, failures)
    else:
        session.output.context += [failure.message for failure in failures]


_MOST_REMOVED = 2000
_LARGEST_READ = 5_000_000


def common(session: HookContext, agent: str, lifecycle: str) -> Event:
    event = session.event
    who = {"sessionId": event.session, "agent": agent}
    return {"cwd": event.cwd, "timestamp": clock.stamp(session.now), "lifecycle": lifecycle, **who}


def hook(session: HookContext, name: str) -> Event:
    return {"type": name, "cwd": session.event.cwd, "payload": session.event.fields}


def _removed_with(edit: Edit) -> Iterator[str]:
    """The files in a folder that is about to go."""
    count = 0
    for parent, _, names in (
        os.walk(edit.absolute_path) if not os.path.islink(edit.absolute_path) else ()
    ):
        inner = parent[len(edit.absolute_path) :].replace(os.sep, "/")
        yield from [f"{edit.path}{inner}/{name}" for name in names]
        if (count := count + len(names) + 1) > _MOST_REMOVED:
            return


def _files(deed: Action, done: bool) -> Iterator[Event]:
    for edit in deed.edits:
        if done and os.path.lexists(edit.absolute_path) == (edit.action == "delete"):
            continue  # the command never came to it, or took it back
        inner = list(_removed_with(edit)) if edit.action == "delete" else []
        for name in inner or dict.fromkeys(edit.names):
            yield {"path": name, "action": edit.action, "content": edit.new_text}


def for_call(session: HookContext, deed: Action, name: str) -> list[Event]:
    """One for the call, and one for each file that it names."""
    done = name != "preToolUse"
    base = common(session, deed.agent, "post" if done else "pre")
    base["tool"] = {"name": deed.tool, "args": deed.arguments, "hook_type": name}
    base["hook"] = {**hook(session, name), "tool": base["tool"]}
    named = [] if name == "postToolUseFailure" else list(_files(deed, done))
    return [{**base, "file": file} for file in named] or [base]


def _new_files(session: HookContext, deed: Action) -> str:
    return session.repo.state_path(
        "new-files", id_of(session.event.session, deed.command or deed.tool)
    )


def note_new_files(session: HookContext, deed: Action) -> None:
    """Once a command has run, nothing shows whether a file was there before."""
    if new := [edit.path for edit in deed.edits if edit.action == "create"]:
        files.expire(session.repo.state_path("new-files"), session.now - clock.DAY)
        formats.NEW_FILES_NOTE.write(_new_files(session, deed), {"new": new}, durable=False)


def recall_new_files(session: HookContext, deed: Action) -> None:
    new = jsontext.read_object(_new_files(session, deed)).get("new", ())
    files.remove(_new_files(session, deed))
    for edit in deed.edits:
        if edit.action == "edit" and edit.path in new:
            edit.action = "create"


def read_content(session: HookContext, event: Event) -> None:
    """After a call, a file's content is all that it now holds."""
    path = os.path.join(session.repo.root, event["file"]["path"])
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                event["file"]["content"] = file.read(_LARGEST_READ).decode(errors="replace")
    except OSError:
        pass  # the text that the call gave stands in


class _Watched:
    """Steps run the project's code, which an agent can edit. So they count as a call of its own."""

    def __init__(self, session: HookContext, agent: str) -> None:
        self.session = session
        self.call = open_calls.OpenCall(session.event.session, agent, "workflow", session.now)
        self.call.is_command = True
        self.call.describe = lambda: "a workflow's step"
        self.is_open = False

    def open(self) -> None:
        from tierkeep.hooks import rollback

        rollback.start_call(self.session, self.call)
        self.is_open = True

    def close(self) -> None:
        from tierkeep.hooks import rollback

        if self.is_open:
            rollback.end_call(self.session, self.call)


def run(session: HookContext, agent: str, jobs: list[WorkflowJob]) -> list[WorkflowFailure]:
    """What the steps have for the agent goes into the answer."""
    from tierkeep.rules.scripts import workflow_runner

    deadline.extend()
    watched = _Watched(session, agent)
    runner = workflow_runner.WorkflowRunner(
        session.repo, session.now + workflow_runner.HOOK_SECONDS, watched.open
    )
    # By this, the commands that are for people know a step for an agent's doing.
    runner.env[SESSION_VARIABLE] = session.event.parent or session.event.session
    try:
        runner.run(jobs)
    finally:
        watched.close()
    session.output.context += dict.fromkeys(runner.context)
    return runner.failures
