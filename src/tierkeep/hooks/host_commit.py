"""The hook before the host's own tool for committing and pushing, which is the cloud agent's."""

from __future__ import annotations

from tierkeep.guard.violation import Violation
from tierkeep.hooks import capture, deadline, denial, memory_injection, unsaved_work
from tierkeep.hosts.constants import COMMIT_TOOL
from tierkeep.hosts.hook_output import Decision, HookOutput
from tierkeep.memory import handover
from tierkeep.memory.notes import outbox
from tierkeep.policy import agents
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.session_state import SessionState

_CALL_AGAIN = f"Then call {COMMIT_TOOL} again, which takes it into the pull request."
# The hook itself must answer a little after this.
_CHECK_SECONDS = deadline.LATEST - 6


def _request_save(context: HookContext, state: SessionState) -> str:
    """Each lesson is asked for once, and so is a summary of the work."""
    with unsaved_work.owner_state(context, state) as owner:
        if owner.unsaved_lessons and (request := capture.request(context, owner, _CALL_AGAIN)):
            return request
        is_settled = owner.save_requested or owner.called_memory_save or not owner.is_persistent
        way = memory_injection.how_to_save(context, owner)
        if is_settled or not (way and unsaved_work.changed_files(context, owner)):
            return ""
        owner.save_requested = True
    return (
        "Tierkeep: this machine's disk is thrown away after the run. First save a `summary`, and "
        f"`add` what you learned and what is still pending. {_CALL_AGAIN} To save, {way}"
    )


def _commit_first(context: HookContext) -> str:
    command = context.repo.command("tool", "dev_commit", '{"message": "...", "paths": ["."]}')
    return (
        f"If the checks need more time or a library, commit with dev_commit, and then call "
        f"{COMMIT_TOOL}. Without that tool, run: {command}"
    )


def prepare(context: HookContext, state: SessionState) -> HookOutput:
    """Ask for a save, write out what must travel, and put the commit through the gates."""
    from tierkeep.git import host_commit
    from tierkeep.git.context import GitContext

    repo, policy = context.repo, context.policy()
    has_memory = agents.has_memory(repo, state.agent)
    if has_memory and (request := _request_save(context, state)):
        return HookOutput(decision=Decision("deny", request))
    # A hook that runs out of time, or crashes, must not let the commit through.
    unfinished = f"Tierkeep could not finish checking this commit. {_commit_first(context)}"
    context.checkpoint(HookOutput(decision=Decision("deny", unfinished)))
    deadline.extend()
    memory = context.memory(state)
    message = str(context.event.calls[0].fields.get("commitMessage") or "")
    try:
        with outbox.written_for_commit(memory, context.now, enabled=True) as notes:
            if policy.git_guarded:
                git = GitContext(repo, repo, policy, state.agent, context.now)
                host_commit.check(git, message, _CHECK_SECONDS)
    except Refusal as refusal:
        is_slow = str(refusal).endswith(" seconds.")
        reason = " ".join([str(refusal), *[_commit_first(context)] * is_slow])
        violation = Violation("deny", "commit-gates", COMMIT_TOOL, reason)
        violation.final = True
        return HookOutput(decision=denial.decide(context, state, [violation]))
    paths = [one.item.note.path for one in notes]
    paths += handover.write(memory, context.caller(state), context.now) if has_memory else []
    told = f"Tierkeep: this commit also has memory for later runs: {', '.join(paths[:20])}."
    return HookOutput([told] if paths else [])


def request_at_stop(context: HookContext, state: SessionState) -> str:
    """What was saved after the last commit would be lost with the disk."""
    memory = context.memory(state)
    if all(one.held_back for one in outbox.waiting(memory)) and not handover.is_outdated(memory):
        return ""
    return f"Tierkeep: call {COMMIT_TOOL} once more, or what you have saved is lost with this disk."
