"""Keeping count of what an agent has changed since it last saved.

A file tool names its files. What a command changed is found at the stop: the files that git sees as
changed, and whose last change came while one of the agent's commands ran.
"""

from __future__ import annotations

import os

from tierkeep.hosts.copilot import tool_calls
from tierkeep.workspace import files, session_state
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import ToolCall

MOST_FILES = 1000
_MOST_WINDOWS = 500
_GIT_SECONDS = 4
_MISSING = ".missing"
# Where a command is still running in the background.
_OPEN = 1e12


def books(session: HookContext, mark: session_state.SessionState) -> session_state.SessionState:
    """The mark on which this caller's work is counted."""
    return session_state.SessionState(session.repo, mark.owner_session or session.event.session)


def _key(call: ToolCall) -> str:
    command = tool_calls.command_of(call)
    return id_of(command.without_variable() if command else "")


def begin(session: HookContext, mark: session_state.SessionState, calls: list[ToolCall]) -> None:
    with books(session, mark) as owner:
        for call in calls:
            owner.running_commands.setdefault(_key(call), session.now)


def end(
    owner: session_state.SessionState, call: ToolCall, now: float, *, opaque: bool, background: bool
) -> float | None:
    """When the command began, if it was one that may change files."""
    began = owner.running_commands.pop(_key(call), None)
    if began is not None:
        window = [began, _OPEN if background else now]
        owner.command_windows = [*owner.command_windows[-_MOST_WINDOWS:], window]
        if opaque:
            owner.unscanned_windows = [*owner.unscanned_windows[-_MOST_WINDOWS:], window]
    return began


def counts(session: HookContext, name: str | None) -> bool:
    """Whether a change to a path from the root is work worth remembering."""
    from tierkeep.guard.protected_files import is_by_product

    in_memory = f"{name}/".startswith(f"{session.policy().memory_root}/")
    return bool(name) and not in_memory and not is_by_product(name or "")


def add(names: list[str], more: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*names, *more]))[:MOST_FILES]


def note_what_is_missing(session: HookContext) -> None:
    """A deleted file has no time of its own, so note which were gone before the agent began."""
    from tierkeep.workspace import processes

    path = session_state.path_of(session.repo, session.event.session, _MISSING)
    try:
        processes.start_with_output_file(
            processes.read_only_git(session.repo.root, "ls-files", "--deleted", "-z"), path
        )
    except OSError:
        pass  # without git, only the files that tools name are counted


def _ask_git(session: HookContext, *arguments: str, stdin: bytes = b"") -> list[str]:
    from tierkeep.workspace import processes

    return processes.git_listing(session.repo.root, *arguments, timeout=_GIT_SECONDS, stdin=stdin)


def _by_commands(session: HookContext, mark: session_state.SessionState) -> list[str]:
    before = files.read(session_state.path_of(session.repo, session.event.session, _MISSING))
    missing = set(os.fsdecode(before or b"").split("\0"))
    found = []
    for row in _ask_git(session, "status", "--porcelain", "-z", "-uall", "--no-renames"):
        name, when = row[3:].rstrip("/"), files.changed_at(session.repo.path(row[3:]))
        if os.path.lexists(session.repo.path(name)):
            ours = any(began <= when <= ended for began, ended in mark.command_windows)
        else:
            ours = row[1] == "D" and before is not None and name not in missing
            ours = ours and when >= mark.command_windows[0][0]
        if ours and counts(session, name):
            found.append(name)
    return found


def changed_files(session: HookContext, mark: session_state.SessionState) -> list[str]:
    """All that the agent changed since it last saved, but for what git ignores."""
    named = mark.changed_files
    if named:
        listed = os.fsencode("".join([f"{name}\0" for name in named]))
        ignored = _ask_git(session, "check-ignore", "--stdin", "-z", stdin=listed)
        named = [name for name in named if name not in ignored]
    return add(named, _by_commands(session, mark) if mark.command_windows else ())
