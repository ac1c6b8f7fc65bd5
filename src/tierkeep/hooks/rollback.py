"""The hooks' part in rollback: a check as each call starts and ends, and at the end of a turn."""

from __future__ import annotations

import os
import time

from tierkeep.guard.rollback.check import UNCHECKED, RollbackCheck
from tierkeep.hosts.copilot import tool_calls as toolcalls
from tierkeep.hosts.copilot import tool_names, transcript
from tierkeep.policy import agents
from tierkeep.workspace import open_calls, session_state
from tierkeep.workspace.baseline import IN_BACKGROUND
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.guard.paths import PathGuard
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import ToolCall
    from tierkeep.shell.model import Effects
    from tierkeep.workspace.session_state import SessionState

_LOCK_SECONDS = 4
_MOST_FOLDERS = _MOST_FILES = 200
# These rewrite files from git's own data, and may leave HEAD where it is.
_CHECKING_OUT = (
    "am apply checkout cherry-pick clean merge pull rebase reset restore revert stash switch"
)
_PACKAGE_MANAGERS = "bun bundle cargo composer husky lefthook npm npx pnpm pre-commit yarn"
_FAILED = "during a call that failed, and may not have run"


def key_of(tool_calls: list[ToolCall]) -> str:
    """No payload has an id for a call, so it is known by its tools and its command."""
    commands = filter(None, map(toolcalls.command_of, tool_calls))
    texts = [command.without_variable() for command in commands]
    return f"{' '.join([call.name for call in tool_calls])} {id_of(*texts)}"


def _new_call(session: HookContext, agent: str) -> open_calls.OpenCall:
    call = open_calls.OpenCall(
        session.event.session, agent, key_of(session.event.calls), session.now
    )
    call.is_command = any(map(toolcalls.command_of, session.event.calls))
    return call


def _is_opaque(tool_call: ToolCall, effects: Effects) -> bool:
    if toolcalls.command_of(tool_call) is None:
        return toolcalls.could_run_code(tool_call)
    return effects.opaque or any(_has_other_names(w.path) for w in effects.writes[:_MOST_FILES])


def _has_other_names(path: str) -> bool:
    """A write through a hard link changes a file that the command does not name."""
    return os.path.isfile(path) and os.stat(path).st_nlink > 1


def _follow_up(call: open_calls.OpenCall) -> None:
    from tierkeep.hosts.copilot import permission_prompts

    permission_prompts.follow_up(call, key_of)


def _check(
    session: HookContext,
    call: open_calls.OpenCall,
    folders: Iterable[str] = (),
    windows: list[list[float]] | None = None,
    *,
    stays_open: bool = False,
) -> list[str]:
    """With `windows`, the whole tree is searched too. A check never stands in a call's way."""
    repo = session.repo
    try:
        with Writer(repo, _LOCK_SECONDS):
            # Other checks note in a call's file what they saw while it was open.
            for stored in open_calls.list_open(repo) if call.returned else ():
                if stored.name == call.name:
                    call.doubt = call.doubt or stored.doubt
                    call.moves, call.notices = stored.moves, stored.notices
                    if call.opaque:  # If this hook dies, the call must not pass for a refused one.
                        stored.interrupted = True
                        stored.store(repo)
            check = RollbackCheck(repo, session.policy(), call, time.time(), follow_up=_follow_up)
            check.run(folders)
            if windows is not None:
                check.search(windows)
            notices = [*call.notices, *check.finish()]
            _store_or_close(session, call, stays_open)
            return notices
    except (OSError, Refusal) as error:
        call.doubt, call.interrupted = UNCHECKED, call.returned
        _store_or_close(session, call, stays_open)
        with session.session_state() as mark:
            if mark.is_persistent:
                session.warn_once(mark, f"The protected files could not be checked. {error}")
        return []


def _store_or_close(session: HookContext, call: open_calls.OpenCall, stays_open: bool) -> None:
    """A call whose last check could not be made is left for the next check to judge."""
    call.moves, call.notices = [], []
    try:
        if stays_open or (call.interrupted and call.opaque):
            call.store(session.repo)
        else:
            call.close(session.repo)
    except OSError:
        pass  # The hook after it then finds no record, and undoes nothing.


def start_call(session: HookContext, call: open_calls.OpenCall, *, search: bool = False) -> None:
    session.output.context += _check(session, call, windows=[] if search else None, stays_open=True)


def end_call(session: HookContext, call: open_calls.OpenCall, folders: Iterable[str] = ()) -> None:
    call.returned = True
    notices = _check(session, call, folders, stays_open=call.background)
    session.output.context += dict.fromkeys(notices)


def catch_up(session: HookContext, windows: list[list[float]] | None = None) -> list[str]:
    """A check outside any call. It may bring a policy into force that was held."""
    agent = session_state.snapshot(session.repo, session.event.session).agent or agents.DEFAULT
    call = open_calls.OpenCall(session.event.session, agent, "", session.now)
    notices = _check(session, call, windows=windows)
    session.forget_policy()
    return notices


def open_call(
    session: HookContext, mark: SessionState, examined: list[Effects], guard: PathGuard
) -> None:
    """For a call that is let through, or put to a person."""
    from tierkeep.guard import self_commands as own

    call = _new_call(session, mark.agent)
    call.opaque = any(map(_is_opaque, session.event.calls, examined))
    call.host = transcript.host_of(session.event.parent or session.event.session)
    call.asked = session.output.decision == "ask"
    writes = [write for effects in examined for write in effects.writes] if session.excepted else []
    for write in filter(guard.check_write, writes):
        call.may_write += guard.resolver.names(write.path, follow=write.action == "write")
    runs = [run for effects in examined for run in effects.runs]
    wrappers = [run for effects in examined for run in effects.wrappers]
    programs = {own.program(run.argv[0]) for run in runs if run.argv}
    every_program = programs | {own.program(run.argv[0]) for run in wrappers if run.argv}
    call.installs = not every_program.isdisjoint(_PACKAGE_MANAGERS.split())
    changes = [change.subcommand for effects in examined for change in effects.git]
    tools = [command.tool for run in runs if (command := own.recognise(run, session.repo))]
    tools += [tool_names.ours(one.name) for one in session.event.calls]
    call.may_move_git = bool(changes) or any(tool and tool_names.runs_git(tool) for tool in tools)
    if call.may_move_git:
        call.may_write.append(".git/config")
    if not set(changes).isdisjoint(_CHECKING_OUT.split()):
        call.may_check_out = programs <= {"git", "cd", "echo", "head", "tail", "true"}

    start_call(session, call, search=not mark.tree_scanned)
    if not mark.tree_scanned:
        with session.session_state() as stored:
            stored.tree_scanned = True


def _shell_left_running(session: HookContext) -> str | None:
    """The host's id for the command, if the last line of its result says that it goes on."""
    last = session.event.result.rstrip()[-600:].rpartition("\n")[2]
    if last.startswith("<command ") and ("background" in last or "still running" in last):
        return "".join(last.partition("shellId:")[2].split()[:1]).rstrip(">.,")
    return "" if _started_in_background(session) and " completed " not in last else None


def _started_in_background(session: HookContext) -> bool:
    fields = [call.fields for call in session.event.calls]
    return any(f.get("mode") == "async" or f.get("detach") or f.get("isBackground") for f in fields)


def _credit(session: HookContext, mark: SessionState, examined: list[Effects]) -> None:
    """Put the files that a call spelled out down to its agent, where the policy cares who wrote."""
    writes = [write for effects in examined for write in effects.writes][:_MOST_FILES]
    if not writes or session.event.failed:
        return
    repo, policy = session.repo, session.policy()
    if "review_record" in policy.tools:
        from tierkeep.features.gates import authors

        authors.record(repo, mark.agent, [write.path for write in writes])
    if not policy.governs_data:
        return
    names, fold = filter(None, [repo.relative(w.path) for w in writes]), repo.ignores_case()
    tool = session.event.calls[0].name
    if own := [name for name in names if policy.is_reserved_for(name, mark.agent, tool, fold)]:
        # Adopt the owner's writes now, before another call that is open is blamed for them.
        call = open_calls.OpenCall(session.event.session, "", "", session.now)
        call.opaque, call.may_write = False, own
        end_call(session, call)


def _find_call(
    session: HookContext, mark: SessionState, examined: list[Effects]
) -> open_calls.OpenCall | None:
    """The open call that this hook ends. None for a call that needs no check."""
    every, key = open_calls.list_open(session.repo), key_of(session.event.calls)
    mine = [call for call in every if call.session == session.event.session and not call.background]
    if call := next((call for call in mine if call.key == key), None):
        return call
    if not any(map(toolcalls.could_run_code, session.event.calls)):
        return None
    # Another hook may have changed the command since ours saw it.
    tools = key.rpartition(" ")[0]
    call = next((call for call in mine if call.key.rpartition(" ")[0] == tools), None)
    if call is None:
        call = _new_call(session, mark.agent)
        call.doubt = UNCHECKED
    call.opaque = any(map(_is_opaque, session.event.calls, examined))
    return call


def close_call(session: HookContext, mark: SessionState, examined: list[Effects]) -> bool:
    """Returns whether the call left something running."""
    _credit(session, mark, examined)
    if (call := _find_call(session, mark, examined)) is None:
        return False
    call.describe = lambda: toolcalls.describe(session.event.calls, 300)
    shell = _shell_left_running(session)
    detached = any(effects.background for effects in examined)
    if call.is_command and session.event.failed:
        call.doubt = _FAILED
    elif call.is_command and (detached or shell is not None):
        call.background = True
        # A detached process may outlive Copilot, and nothing tells us of its end.
        call.shell, call.host = ("", "") if detached else (shell or "", call.host)
        if _started_in_background(session):
            call.doubt = IN_BACKGROUND
    places = [session.event.cwd, *[folder for effects in examined for folder in effects.folders]]
    names = [session.repo.relative(place) for place in list(dict.fromkeys(places))[:_MOST_FOLDERS]]
    end_call(session, call, [f"{name}/" for name in names if name and call.opaque])
    return call.background


def end_of_turn(session: HookContext, windows: list[list[float]]) -> list[str]:
    """A call that is still open at a stop was refused. At a prompt, it may have been cut short."""
    every = open_calls.list_open(session.repo)
    mine = [call for call in every if call.session == session.event.session]
    for call in mine:
        if call.background or call.interrupted:
            continue
        if call.opaque and "prompt" in session.event.fields:
            call.interrupted = True
            call.store(session.repo)
        else:
            call.close(session.repo)
    has_suspects = any(call.opaque for call in every)
    notices = catch_up(session, windows or None) if windows or has_suspects else []
    prompt = session.event.text("prompt")
    for call in mine if session.event.is_notification else ():
        if call.shell and f"(shellId: {call.shell}) has " in prompt:
            call.close(session.repo)
    return notices
