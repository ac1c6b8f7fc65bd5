"""Tracks what an agent has changed since it last saved.

A file tool names its files. What a command changed is found at the stop: the files that git sees as
changed, and whose last change came while one of the agent's commands ran.
"""

from __future__ import annotations

import os

from tierkeep.hosts import tool_calls
from tierkeep.workspace import files, session_state
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.session_state import SessionState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.event import ToolCall

MAX_FILES = 1000
_MAX_WINDOWS = 500
_GIT_SECONDS = 4
# The end time of a command that is still running in the background.
_FAR_FUTURE = 1e12


def owner_state(context: HookContext, state: SessionState) -> SessionState:
    """The state that counts this caller's work. A built-in sub-agent's counts for its owner."""
    return SessionState(context.repo, state.owner_session or context.event.session)


def _command_key(call: ToolCall) -> str:
    command = tool_calls.command_of(call)
    return id_of(command.without_variable() if command else "")


def start_commands(context: HookContext, state: SessionState, calls: list[ToolCall]) -> None:
    with owner_state(context, state) as owner:
        for call in calls:
            owner.running_commands.setdefault(_command_key(call), context.now)


def end_command(
    owner: SessionState, call: ToolCall, now: float, *, opaque: bool, still_running: bool
) -> float | None:
    """Record when a command ran, and return its start. None if it could not change files."""
    started = owner.running_commands.pop(_command_key(call), None)
    if started is not None:
        window = [started, _FAR_FUTURE if still_running else now]
        owner.command_windows = [*owner.command_windows[-_MAX_WINDOWS:], window]
        if opaque:
            owner.unscanned_windows = [*owner.unscanned_windows[-_MAX_WINDOWS:], window]
    return started


def is_work(context: HookContext, name: str) -> bool:
    """Whether a change to a path from the root is worth remembering."""
    from tierkeep.guard.protected_files import is_by_product

    in_memory = f"{name}/".startswith(f"{context.policy().memory_root}/")
    return bool(name) and not in_memory and not is_by_product(name)


def merge(names: list[str], more: list[str]) -> list[str]:
    return list(dict.fromkeys([*names, *more]))[:MAX_FILES]


def _missing_files_path(context: HookContext) -> str:
    return session_state.path_of(context.repo, context.event.session, ".missing")


def record_missing_files(context: HookContext) -> None:
    """A deleted file has no time of its own, so list those that were gone before the turn."""
    from tierkeep.workspace import processes

    argv = processes.read_only_git(context.repo.root, "ls-files", "--deleted", "-z")
    try:
        processes.start_with_output_file(argv, _missing_files_path(context))
    except OSError:
        pass  # Without git, only the files that tools name are counted.


def _git(context: HookContext, *arguments: str, stdin: bytes = b"") -> list[str]:
    from tierkeep.workspace import processes

    return processes.git_listing(context.repo.root, *arguments, timeout=_GIT_SECONDS, stdin=stdin)


def changed_by_commands(context: HookContext, windows: list[list[float]]) -> list[str]:
    """The files that git sees as changed, and whose last change came within one of the windows."""
    listing = files.read(_missing_files_path(context))
    missing = set(os.fsdecode(listing or b"").split("\0"))
    found = []
    for row in _git(context, "status", "--porcelain", "-z", "-uall", "--no-renames"):
        name, changed_at = row[3:].rstrip("/"), files.changed_at(context.repo.path(row[3:]))
        if os.path.lexists(context.repo.path(name)):
            by_agent = any(start <= changed_at <= end for start, end in windows)
        else:
            newly_deleted = row[1] == "D" and listing is not None and name not in missing
            by_agent = newly_deleted and changed_at >= windows[0][0]
        if by_agent and is_work(context, name):
            found.append(name)
    return found


def changed_files(context: HookContext, state: SessionState) -> list[str]:
    """All that the agent changed since it last saved, except what git ignores."""
    named, windows = state.changed_files, state.command_windows
    if named:
        listing = os.fsencode("".join([f"{name}\0" for name in named]))
        ignored = _git(context, "check-ignore", "--stdin", "-z", stdin=listing)
        named = [name for name in named if name not in ignored]
    return merge(named, changed_by_commands(context, windows) if windows else [])
