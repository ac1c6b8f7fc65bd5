"""Runs the rollback check as each call starts and ends, and at the end of a turn."""

from __future__ import annotations

import os
import time

from tierkeep import features
from tierkeep.guard.rollback.check import UNCHECKED, RollbackCheck
from tierkeep.hosts import tool_calls, tool_names
from tierkeep.hosts.constants import COMMIT_TOOL
from tierkeep.policy import agents
from tierkeep.workspace import open_calls, session_state
from tierkeep.workspace.baseline import IN_BACKGROUND
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.open_calls import OpenCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.guard.paths import PathGuard
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.tool_calls import AnalyzedCall
    from tierkeep.workspace.session_state import SessionState

_LOCK_SECONDS = 4
_MAX_FOLDERS = _MAX_FILES = 200
# These git commands rewrite files from git's own data, and may leave HEAD where it is.
_CHECKING_OUT = (
    "am apply checkout cherry-pick clean merge pull rebase reset restore revert stash switch"
)
_PACKAGE_MANAGERS = "bun bundle cargo composer husky lefthook npm npx pnpm pre-commit yarn"
_FAILED = "during a call that failed, and may not have run"


class RollbackResult:
    """`notices` say what a check undid or held. `warnings` say that it could not be made."""

    def __init__(self, notices: list[str], warnings: list[str]) -> None:
        self.notices = notices
        self.warnings = warnings
        self.messages = warnings + notices


def open_call(
    context: HookContext,
    state: SessionState,
    calls: list[AnalyzedCall],
    guard: PathGuard,
    *,
    asked: bool,
    stays_open: bool = True,
) -> list[str]:
    """Record a call that is let through or put to a person, with what it is allowed to change."""
    from tierkeep.guard import self_commands

    call = _new_call(context, state.agent)
    call.opaque = context.event.is_cwd_guessed or any(map(_is_opaque, calls))
    call.host = context.event.process_file(
        context.repo, context.event.parent or context.event.session
    )
    call.asked = asked
    effects = [one.effects for one in calls]
    if any(one.violations for one in calls):  # A person has approved them, or is being asked.
        for write in filter(guard.check_write, [w for each in effects for w in each.writes]):
            call.may_write += guard.resolver.names(write.path, follow=write.action == "write")
    runs = [run for each in effects for run in each.runs]
    programs = {self_commands.program(run.argv[0]) for run in runs if run.argv}
    wrappers = {self_commands.program(r.argv[0]) for e in effects for r in e.wrappers if r.argv}
    call.installs = not (programs | wrappers).isdisjoint(_PACKAGE_MANAGERS.split())
    git_commands = {change.subcommand for each in effects for change in each.git}
    commands = [self_commands.recognise(run, context.repo) for run in runs]
    tools = [tool_names.find_tool(command.tool) for command in commands if command and command.tool]
    tools += [tool_names.own_tool(one.call) for one in calls]
    call.may_move_git = bool(git_commands) or any(tool and tool.runs_git for tool in tools)
    call.may_move_git |= any(one.call.name.endswith(COMMIT_TOOL) for one in calls)
    if call.may_move_git:
        call.may_write.append(".git/config")
    if not git_commands.isdisjoint(_CHECKING_OUT.split()):
        call.may_check_out = programs <= {"git", "cd", "echo", "head", "tail", "true"}

    messages = check_at_start(
        context, call, scan_tree=not state.tree_scanned, stays_open=stays_open
    )
    if not state.tree_scanned:
        with context.session_state() as stored:
            stored.tree_scanned = True
    return messages


def attribute_writes(
    context: HookContext, state: SessionState, calls: list[AnalyzedCall]
) -> list[str]:
    """Credit the files that a call named to its agent, where the policy cares who wrote them."""
    paths = [write.path for one in calls for write in one.effects.writes][:_MAX_FILES]
    if not paths or context.event.failed:
        return []
    repo, policy = context.repo, context.policy()
    for feature in features.hooks("after_write", repo, policy, state.agent):
        feature.after_write(repo, state.agent, paths)
    if not policy.governs_data:
        return []
    names, fold = filter(None, map(repo.relative, paths)), repo.ignores_case()
    tool = calls[0].call.name
    owned = [name for name in names if policy.is_reserved_for(name, state.agent, tool, fold)]
    if not owned:
        return []
    # Accept the owner's writes now, before another call that is open is blamed for them.
    call = OpenCall(context.event.session, "", "", context.now)
    call.opaque, call.may_write = False, owned
    return check_at_end(context, call)


def close_call(
    context: HookContext, state: SessionState, calls: list[AnalyzedCall]
) -> tuple[list[str], bool]:
    """Check after a call. Returns the messages, and whether the call left something running."""
    event = context.event
    call = _find_open_call(context, state, calls)
    if call is None:
        return [], False
    call.describe = lambda: tool_calls.describe(event.calls, 300)
    shell = event.running_shell()
    detached = any(one.effects.background for one in calls)
    if call.is_command and event.failed:
        call.doubt = _FAILED
    elif call.is_command and (detached or shell is not None):
        call.background = True
        # A detached process may outlive the host, and nothing tells us of its end.
        call.shell, call.host = ("", "") if detached else (shell or "", call.host)
        if event.started_in_background:
            call.doubt = IN_BACKGROUND
    folders = dict.fromkeys([event.cwd, *[path for one in calls for path in one.effects.folders]])
    names = [context.repo.relative(folder) for folder in list(folders)[:_MAX_FOLDERS]]
    messages = check_at_end(context, call, [f"{name}/" for name in names if name and call.opaque])
    return messages, call.background


def end_of_turn(context: HookContext, windows: list[list[float]]) -> RollbackResult:
    """A call that is still open at a stop was refused. At a prompt, it may have been cut short.

    In a host that sends no event for a command until it ends, it may also still be running.
    """
    every = open_calls.list_open(context.repo)
    mine = [call for call in every if call.session == context.event.session]
    for call in mine:
        if call.background or call.interrupted:
            continue
        is_running = context.event.has_running_commands()
        if call.opaque and call.is_command and is_running:
            call.background, call.shell, call.doubt = True, "unnamed", IN_BACKGROUND
            call.store(context.repo)
        elif call.opaque and (context.event.prompt is not None or is_running is not None):
            call.interrupted = True
            call.store(context.repo)
        else:
            call.close(context.repo)
    result = RollbackResult([], [])
    if windows or any(call.opaque for call in every):
        result = check_outside_call(context, windows or None)
    for call in mine:
        if call.shell and context.event.reports_end_of(call.shell):
            call.close(context.repo)
    return result


def check_at_start(
    context: HookContext, call: OpenCall, *, scan_tree: bool = False, stays_open: bool = True
) -> list[str]:
    result = _check(context, call, windows=[] if scan_tree else None, stays_open=stays_open)
    return context.keep(result.messages)


def check_at_end(context: HookContext, call: OpenCall, folders: Iterable[str] = ()) -> list[str]:
    call.returned = True
    result = _check(context, call, folders, stays_open=call.background)
    return context.keep(dict.fromkeys(result.messages))


def check_outside_call(
    context: HookContext, windows: list[list[float]] | None = None
) -> RollbackResult:
    """This may bring a policy that was held into force, so the policy is loaded again."""
    agent = session_state.snapshot(context.repo, context.event.session).agent or agents.DEFAULT
    call = OpenCall(context.event.session, agent, "", context.now)
    result = _check(context, call, windows=windows)
    context.forget_policy()
    return result


def _check(
    context: HookContext,
    call: OpenCall,
    folders: Iterable[str] = (),
    windows: list[list[float]] | None = None,
    *,
    stays_open: bool = False,
) -> RollbackResult:
    """With `windows`, the whole tree is scanned too. A check that fails never blocks a call."""
    repo = context.repo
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
            check = RollbackCheck(repo, context.policy(), call, time.time(), follow_up=_follow_up)
            check.run(folders)
            if windows is not None:
                check.search(windows)
            notices = [*call.notices, *check.finish()]
            _store_or_close(context, call, stays_open)
            return RollbackResult(notices, [])
    except (OSError, Refusal) as error:
        call.doubt, call.interrupted = UNCHECKED, call.returned
        _store_or_close(context, call, stays_open)
        problem = f"The protected files could not be checked. {error}"
        with context.session_state() as state:
            return RollbackResult([], state.warn_once(problem) if state.is_persistent else [])


def _follow_up(call: OpenCall) -> None:
    """The call may be another session's. Without a `host` file, it is not Copilot's."""
    if call.host:
        from tierkeep.hosts.copilot import permission_prompts

        permission_prompts.follow_up(call)


def _store_or_close(context: HookContext, call: OpenCall, stays_open: bool) -> None:
    """A call whose last check could not be made is left for the next check to judge."""
    call.moves, call.notices = [], []
    try:
        if stays_open or (call.interrupted and call.opaque):
            call.store(context.repo)
        else:
            call.close(context.repo)
    except OSError:
        pass  # The hook after it then finds no record, and undoes nothing.


def _new_call(context: HookContext, agent: str) -> OpenCall:
    calls = context.event.calls
    call = OpenCall(context.event.session, agent, tool_calls.key_of(calls), context.now)
    call.is_command = any(map(tool_calls.command_of, calls))
    return call


def _find_open_call(
    context: HookContext, state: SessionState, calls: list[AnalyzedCall]
) -> OpenCall | None:
    """The open call that this hook ends. None for a call that needs no check."""
    every, key = open_calls.list_open(context.repo), tool_calls.key_of(context.event.calls)
    mine = [call for call in every if call.session == context.event.session and not call.background]
    if call := next((call for call in mine if call.key == key), None):
        return call
    if not any(map(tool_calls.could_run_code, context.event.calls)):
        return None
    # Another hook may have changed the command since ours saw it.
    tools = key.rpartition(" ")[0]
    call = next((call for call in mine if call.key.rpartition(" ")[0] == tools), None)
    if call is None:
        call = _new_call(context, state.agent)
        call.doubt = UNCHECKED
    call.opaque = any(map(_is_opaque, calls))
    return call


def _is_opaque(analyzed: AnalyzedCall) -> bool:
    if tool_calls.command_of(analyzed.call) is None:
        return tool_calls.could_run_code(analyzed.call)
    # A write through a hard link changes a file that the command does not name.
    paths = [write.path for write in analyzed.effects.writes[:_MAX_FILES]]
    return analyzed.effects.opaque or any(
        os.path.isfile(p) and os.stat(p).st_nlink > 1 for p in paths
    )
